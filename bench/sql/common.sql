-- What every benchmark database starts with.

CREATE TABLE sink (n bigint);

CREATE FUNCTION micros(t timestamptz DEFAULT clock_timestamp()) RETURNS bigint
	RETURN (date_part('epoch', t) * 1e6)::bigint;

CREATE EXTENSION dblink;

CREATE FUNCTION open_link(link text) RETURNS text
	RETURN dblink_connect(link, format(
		'host=%L port=%s dbname=%L user=%L options=-csynchronous_commit=off',
		current_setting('unix_socket_directories'), current_setting('port'),
		current_database(), current_user));

-- Keeps one statement in flight on each of the links named 1, 2, ...
CREATE PROCEDURE send_inserts(jobs integer, links integer) LANGUAGE plpgsql AS $$
DECLARE
	link text;
BEGIN
	FOR i IN 1 .. jobs + links LOOP
		link := 1 + i % links;
		IF i > links THEN
			-- The second, empty result frees the link.
			PERFORM FROM dblink_get_result(link) AS t(tag text);
			PERFORM FROM dblink_get_result(link) AS t(tag text);
		END IF;
		IF i <= jobs THEN
			PERFORM dblink_send_query(link, format('INSERT INTO sink(n) VALUES (%s)', i));
		END IF;
	END LOOP;
END
$$;

-- PgQ hands a consumer all the events between two ticks, and acknowledges them
-- together.  So a batch of jobs is one transaction: they succeed or fail as one.

CREATE EXTENSION pgq;

-- Every consumer of a queue gets every event, so each session has its own queue.
-- A tick follows each 500 events, as PgQ's ticker does by default.
CREATE PROCEDURE fill(queue text, command text, first bigint, last bigint, step bigint)
LANGUAGE plpgsql AS $$
BEGIN
	PERFORM pgq.create_queue(queue), pgq.register_consumer(queue, 'consumer');
	COMMIT;
	FOR start IN first .. last BY 500 * step LOOP
		PERFORM pgq.insert_event(queue, command, n::text)
		FROM generate_series(start, least(start + 499 * step, last), step) n;
		COMMIT;
		PERFORM pgq.force_tick(queue), pgq.ticker(queue);
		COMMIT;
	END LOOP;
END
$$;

CREATE PROCEDURE consume(queue text) LANGUAGE plpgsql AS $$
DECLARE
	batch bigint;
	event record;
BEGIN
	LOOP
		batch := pgq.next_batch(queue, 'consumer');
		EXIT WHEN batch IS NULL;
		FOR event IN SELECT ev_type, ev_data FROM pgq.get_batch_events(batch) LOOP
			EXECUTE event.ev_type USING event.ev_data::bigint;
		END LOOP;
		PERFORM pgq.finish_batch(batch);
		COMMIT;
	END LOOP;
END
$$;

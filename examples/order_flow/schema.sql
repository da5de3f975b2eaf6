-- An order is five steps, and five jobs in one graph: SQL, application code and
-- a signal.  shop.py has the handlers, and demo.py runs it all.

CREATE EXTENSION IF NOT EXISTS asyncpool;
CREATE SCHEMA example_shop;

CREATE TABLE example_shop.stock (
	product		text PRIMARY KEY,
	available	integer NOT NULL CONSTRAINT in_stock CHECK (available >= 0)
);

CREATE TABLE example_shop.orders (
	id			bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	product		text NOT NULL REFERENCES example_shop.stock,
	card		text NOT NULL,
	reserved	boolean NOT NULL DEFAULT false,
	state		text NOT NULL DEFAULT 'placed'
);

CREATE PROCEDURE example_shop.reserve(order_id bigint) LANGUAGE sql AS $$
	WITH o AS (UPDATE example_shop.orders SET reserved = true WHERE id = order_id RETURNING product)
	UPDATE example_shop.stock s SET available = available - 1 FROM o WHERE s.product = o.product;
$$;

-- The order and its jobs commit together.
CREATE FUNCTION example_shop.place_order(product text, card text, deadline interval)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
	order_id	bigint;
	payload		jsonb;
BEGIN
	INSERT INTO example_shop.orders (product, card) VALUES (product, card) RETURNING id INTO order_id;
	payload := jsonb_build_object('order', order_id, 'card', card);

	PERFORM asyncpool.schedule_graph(task => 'order ' || order_id, jobs => jsonb_build_array(
		jsonb_build_object('name', 'reserve',
			'command', 'CALL example_shop.reserve($1)', 'args', ARRAY[order_id]),
		jsonb_build_object('name', 'charge', 'depends_on', ARRAY['reserve'],
			'handler', 'charge', 'payload', payload, 'retry_delay', '100ms'),
		-- The webhook may come before "charge" has completed; the signal is kept.
		jsonb_build_object('name', 'paid', 'depends_on', ARRAY['charge'],
			'signal', 'paid ' || order_id, 'total_timeout', deadline),
		jsonb_build_object('name', 'mail', 'depends_on', ARRAY['paid'],
			'handler', 'mail', 'payload', payload),
		-- It names "charge" too, so that a deadline cannot start a refund beside it.
		jsonb_build_object('name', 'compensate', 'depends_on', ARRAY['charge', 'paid'],
			'run_if', 'failed', 'handler', 'compensate', 'payload', payload)));
	RETURN order_id;
END $$;

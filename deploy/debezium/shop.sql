-- A source for change capture. Debezium publishes every table, so it is not in the gate's database.
CREATE DATABASE shop;
\connect shop
CREATE TABLE customers (id integer PRIMARY KEY, name text NOT NULL, balance numeric(12,2));
INSERT INTO customers VALUES (1, 'Ada', 19.99), (2, 'Bo', 5);

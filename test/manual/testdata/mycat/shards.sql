CREATE DATABASE mycat_0;
CREATE DATABASE mycat_1;
CREATE TABLE mycat_0.orders (customer_id INT PRIMARY KEY) SELECT 2 AS customer_id;
CREATE TABLE mycat_1.orders (customer_id INT PRIMARY KEY) SELECT 1 AS customer_id;

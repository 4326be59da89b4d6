-- case: values_are_computed_before_any_is_assigned
SET @a = 1, @b = 2;
SET @a = @b, @b = @a, @c = @a + @b;
SELECT @a, @b, @c;
SET @a = @b + 1, @a = 7, @b = 8, @b = @c * 2;
SELECT @a, @b;

-- case: all_or_nothing
SET @a = 1;
-- error: 1298
SET @a = 2, autocommit = 0, sql_select_limit = 1, time_zone = 'Nowhere';
-- error: 1231
SET @a = 3, sql_select_limit = 1, autocommit = 7;
-- error: 1242
SET sql_select_limit = 1, @a = (SELECT id FROM customers WHERE id IN (4, 8));
SELECT @a, @@autocommit, @@sql_select_limit;

-- case: wrong_values
-- error: 1232
SET autocommit = 1.0;
-- error: 1231
SET autocommit = NULL;
-- error: 1231
SET autocommit = -1;
-- error: 1232
SET wait_timeout = '5';
-- error: 1231
SET completion_type = sometimes;
-- error: 1238
SET version = 'x';
-- error: 1238
SET warning_count = 1;
-- error: 1621
SET max_allowed_packet = 1024;
-- error: 1115
SET NAMES klingon;
-- error: 1232
SET sql_select_limit = '5';
-- error: 1054
SET @a = nothing;
-- error: 1241
SET @a = (1, 2);
-- error: 1238
SELECT @@session.version;

-- case: own_variables
SET autocommit = OFF, completion_type = 1, wait_timeout = 100 + 1, interactive_timeout = 7, last_insert_id = 44;
SELECT @@autocommit, @@completion_type, @@wait_timeout, @@interactive_timeout, @@identity, LAST_INSERT_ID();
SET @was = @@autocommit, @id = LAST_INSERT_ID(), @db = DATABASE(), autocommit = 'on';
SET @@session.autocommit = @was, completion_type = DEFAULT, sql_auto_is_null = 0;
SELECT @@autocommit, @@global.autocommit, @@completion_type, @id, @db;
SET session_track_schema = 0, session_track_system_variables = 'time_zone';
SELECT @@session_track_schema, @@session_track_system_variables, @@session_track_state_change;

-- case: autocommit_on_commits
SET autocommit = 0;
UPDATE customers SET name = 'kept' WHERE id = 2;
SET autocommit = 1;
ROLLBACK;
BEGIN;
UPDATE customers SET name = 'undone' WHERE id = 3;
SET autocommit = 1;
ROLLBACK;

-- case: completion_type_chains
SET completion_type = CHAIN;
BEGIN;
COMMIT;
UPDATE customers SET name = 'undone' WHERE id = 3;
ROLLBACK AND NO CHAIN;
UPDATE customers SET name = 'kept' WHERE id = 2;
ROLLBACK;

-- case: transaction_characteristics
SET TRANSACTION READ ONLY;
BEGIN;
-- error: 1568
SET TRANSACTION ISOLATION LEVEL SERIALIZABLE;
-- error: 1792
UPDATE customers SET name = 'x' WHERE id = 2;
COMMIT;
BEGIN;
SET SESSION TRANSACTION READ ONLY;
UPDATE customers SET name = 'x' WHERE id = 2;
COMMIT;
-- error: 1792
UPDATE customers SET name = 'y' WHERE id = 2;

-- case: session_isolation
SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
BEGIN;
SELECT name FROM customers WHERE id = 2;
-- connection: 2
UPDATE customers SET name = 'seen' WHERE id = 2;
-- connection: 1
SELECT name FROM customers WHERE id = 2;

-- case: character_sets
SET NAMES latin1 COLLATE latin1_bin;
SELECT @@character_set_client, @@character_set_connection, @@collation_connection, @@character_set_results;
SET CHARACTER SET gbk;
SELECT @@character_set_client, @@collation_connection = @@collation_database, @@character_set_results;
SET NAMES DEFAULT;
SELECT @@character_set_client, @@collation_connection;
SET character_set_results = utf16, character_set_connection = latin2, sql_select_limit = 0;
SET @a = CONCAT('x', 1), @b = 1 + 1, time_zone = '+02:00', sql_mode = '';
-- connection: 2
SELECT 1;
-- connection: 1
SELECT @a, @b, COLLATION(@a), @@time_zone, @@sql_mode LIMIT 1;

-- case: remembered_outcomes_keep_their_warnings
SET NAMES utf8, div_precision_increment = 99;
-- reconnect
SET NAMES utf8, div_precision_increment = 99;
SHOW WARNINGS;
SELECT @@div_precision_increment;

-- case: linked_variables
SET max_join_size = 5, sql_big_selects = 1, optimizer_switch = 'index_merge=off';
-- connection: 2
SET max_join_size = 6, sql_big_selects = 1;
SELECT @@max_join_size, @@sql_big_selects;
-- connection: 1
SET optimizer_switch = 'mrr=off';
SELECT @@max_join_size, @@sql_big_selects, @@optimizer_switch;
SET max_join_size = DEFAULT;
SELECT @@max_join_size, @@sql_big_selects;

-- case: timestamp
SET timestamp = 1719792000.123457;
-- connection: 2
SELECT NOW() > '2025-01-01';
-- connection: 1
SELECT NOW(6);
SET timestamp = DEFAULT;
SELECT NOW() > '2025-01-01';
SET timestamp = 5;
SET timestamp = 1 - 1;
SELECT NOW() > '2025-01-01', @@timestamp <> 5;

-- case: prepared
-- params: [5, "text", null, "+04:00", 0]
SET @a = ?, @b = ?, @c = ?, time_zone = ?, autocommit = ?;
SELECT @a, @b, @c IS NULL, @@time_zone, @@autocommit;

-- case: names_of_variables
SET @Mixed = 1, @`a b``c` = 2, @'é' = 3, @a.b = 4;
SET @É = 5;
-- connection: 2
SELECT 1;
-- connection: 1
SELECT @mIXED, @'a b`c', @é, @A.B;

-- case: key_from_a_variable
SET @i = 6, @s = '7', @f = 5e0, @d = 3.0, @u = 2 | 0, @none = NULL;
SELECT id FROM customers WHERE id IN (@i, @f);
SELECT id FROM customers WHERE id = @s;
SELECT id FROM customers WHERE id = @d OR id = @u OR id = @none;

-- case: assignments_in_other_statements
DO @a := 5, @b := 'x';
SELECT name INTO @c FROM customers WHERE id = 2;
SELECT name INTO @d FROM customers WHERE id = -2;
SHOW WARNINGS;
UPDATE customers SET name = (@e := CONCAT(name, '!')) WHERE id = 3;
-- error: 1172
SELECT id INTO @f FROM customers WHERE id IN (4, 8) ORDER BY id;
-- connection: 2
SELECT @a, @b, @c, @d, @e, @f;
-- connection: 1
SELECT @a, @b, @c, @d, @e, @f;

-- case: restore_of_a_dump
/*!40101 SET @OLD_CHARACTER_SET_CLIENT=@@CHARACTER_SET_CLIENT, @OLD_COLLATION_CONNECTION=@@COLLATION_CONNECTION */;
/*!40103 SET @OLD_TIME_ZONE=@@TIME_ZONE, TIME_ZONE='+00:00' */;
/*!40014 SET @OLD_FOREIGN_KEY_CHECKS=@@FOREIGN_KEY_CHECKS, FOREIGN_KEY_CHECKS=0, NAMES latin1 */;
/*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */;
SELECT @@foreign_key_checks, @@sql_mode, @@time_zone;
/*!40101 SET SQL_MODE=@OLD_SQL_MODE, FOREIGN_KEY_CHECKS=@OLD_FOREIGN_KEY_CHECKS, TIME_ZONE=@OLD_TIME_ZONE */;
/*!40101 SET CHARACTER_SET_CLIENT=@OLD_CHARACTER_SET_CLIENT, COLLATION_CONNECTION=@OLD_COLLATION_CONNECTION */;
SET sql_mode = CONCAT(@@sql_mode, ',ANSI_QUOTES'), SESSION long_query_time = 0.5, lc_time_names = de_DE, sql_safe_updates = ON;
-- connection: 2
SELECT @@sql_safe_updates, MONTHNAME('2024-03-01');
-- connection: 1
SELECT @@foreign_key_checks, @@sql_mode, @@time_zone, @@collation_connection, @@long_query_time, @@sql_safe_updates, MONTHNAME('2024-03-01');

-- case: values_from_all_shards
SET @n = (SELECT COUNT(*) FROM orders), @top = (SELECT name FROM customers ORDER BY id DESC LIMIT 1), sql_select_limit = (SELECT MIN(id) + 1 FROM customers);
SELECT @n, @top, @@sql_select_limit;
DO @sum := (SELECT COUNT(total) FROM orders);
-- params: [3]
SET @avg = (SELECT AVG(total) FROM orders WHERE customer_id > ?);
SELECT CAST(@sum AS SIGNED), @avg;
PREPARE s FROM 'SELECT id, total FROM orders WHERE total > ? ORDER BY total, id LIMIT ?, 3';
-- ordered
EXECUTE s USING @avg, @n;
SET @n = 2;
-- ordered
EXECUTE s USING @avg, @n;
SELECT FOUND_ROWS();
PREPARE s FROM 'UPDATE orders SET coupon = ? WHERE total > ?';
EXECUTE s USING @n, @avg;
SELECT ROW_COUNT();

-- case: assignments_in_writes_across_shards
SET @n = 0;
UPDATE customers SET name = CONCAT('n', @n := @n + 1) ORDER BY id;
SELECT @n;

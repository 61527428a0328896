# Ordinary operations that the stream of changes does not describe, or describes wrongly.
#   database: mysql   `schema` and each step are then MySQL's SQL, run in one session.
#   server:           The case needs a MySQL of its own, with these settings.
#   settles:          After each step, Ready and Verified must come to be true, before the next step is taken.
#   seconds:          How long a step may take to show. Otherwise it is a minute.

# In the first three, Debezium's idea of the columns' order parts from the server's, and no sweep corrects it.
- name: a column is added after one that the same statement renames
  database: mysql
  settles: true
  schema: create table items (id int primary key, a int, price int); insert into items values (1, 0, 10)
  tables:
    - {name: item, table: items, columns: [id, price]}
  expected: select json_object('id', id, 'price', price) from items
  steps:
    - alter table items add n int after b, change a b int
    - update items set price = 11

- name: a table that exists is created again like a template
  database: mysql
  settles: true
  schema: |
    create table item_template (id int primary key, price int, stock int);
    create table items (id int primary key, stock int, price int); insert into items values (1, 5, 10), (2, 6, 20)
  tables:
    - {name: item, table: items, columns: [id, price]}
  expected: select json_object('id', id, 'price', price) from items
  steps:
    - create table if not exists items like item_template
    - update items set price = 11 where id = 1

- name: columns move outside the binlog
  database: mysql
  server: []
  settles: true
  schema: create table items (id int primary key, legacy int, price int); insert into items values (1, 0, 10), (2, 0, 20)
  tables:
    - {name: item, table: items, columns: [id, price]}
  expected: select json_object('id', id, 'price', price) from items
  steps:
    - set sql_log_bin = 0; alter table items drop legacy, add stock int default 0; set sql_log_bin = 1
    - update items set price = 11 where id = 1

- name: a truncate in another letter case
  database: mysql
  server: [lower_case_table_names=1]
  schema: create table Items (id int primary key, price int); insert into Items values (1, 10)
  tables:
    - {name: item, table: items, columns: [id, price]}
  expected: select json_object('id', id, 'price', price) from Items
  steps:
    - truncate table Items

- name: writes that give no row event
  database: mysql
  server: []
  seconds: 180
  schema: |
    create table items (id int primary key, name text, extra json);
    insert into items values (1, 'a', json_object('size', 1, 'pad', repeat('x', 200)))
  tables:
    - {name: item, table: items, columns: [id, name], fields: {size: "cast(extra->>'$.size' as signed)"}}
  expected: select json_object('id', id, 'name', name, 'size', extra->'$.size') from items
  steps:
    - set binlog_format = mixed; update items set name = 'b'; set binlog_format = row
    - set binlog_row_value_options = partial_json; update items set extra = json_set(extra, '$.size', 2); set binlog_row_value_options = ''
    - xa start 'x'; update items set name = 'c'; xa end 'x'; xa prepare 'x'; do sleep(3); xa commit 'x'
    - set sql_log_bin = 0; insert into items values (2, 'restored', json_object('size', 3)); set sql_log_bin = 1

- name: an IMMUTABLE function that reads a table
  seconds: 180
  schema: |
    create table rates (rate int); insert into rates values (2);
    create function gross(net int) returns int immutable language plpgsql as 'begin return net * (select rate from public.rates); end';
    create table items (id int primary key, net int); insert into items values (1, 10), (2, 20)
  tables:
    - {name: item, table: items, columns: [id], fields: {gross: gross(net)}}
  expected: select jsonb_build_object('id', id, 'gross', net * rate) from items, rates
  steps:
    - update rates set rate = 3

- name: migrations in another letter case
  database: mysql
  server: [lower_case_table_names=1]
  settles: true
  schema: create table Items (id int primary key, a int, price int); insert into Items values (1, 0, 10), (2, 0, 20)
  tables:
    - {name: item, table: items, columns: [id, price]}
  expected: select json_object('id', id, 'price', price) from Items
  steps:
    - alter table ITEMS add b int first; update Items set price = 11 where id = 1
    - update iTems set price = 12 where id = 1
    - alter table ITEMS add n int after c, change a c int; update items set price = 13
    - update Items set price = 14 where id = 2
    - create table Other like Items; insert into Other (id, price) values (3, 30); rename table Items to Former, Other to ITEMS
    - update items set price = 15
    - drop table Items; create table ITEMS (price int, id int primary key); insert into Items values (40, 4)
    - update Items set price = 16


# What only MySQL has, in the form of ported.yaml.

- name: a chain of cascades below the root costs no sweep
  schema: |
    create table a (id int primary key);
    create table b (id int primary key, a_id int, foreign key (a_id) references a (id) on delete cascade on update cascade);
    create table c (b_id int, n int, primary key (b_id, n), foreign key (b_id) references b (id) on delete cascade on update cascade);
    create table d (id int primary key, b_id int, n int, foreign key (b_id, n) references c (b_id, n) on delete set null on update cascade);
    insert into a values (1), (2), (3); insert into b values (1, 1), (2, 1), (3, 2), (4, 3);
    insert into c values (1, 1), (1, 2), (2, 1), (3, 1), (4, 1); insert into d values (1, 1, 1), (2, 1, 2), (3, 2, 1), (4, 3, 1), (5, 4, 1);
  tables:
    - {name: a, table: a, columns: [id]}
    - {name: bs, table: b, shape: List, columns: [id]}
    - {name: cs, parent: bs, table: c, shape: List, columns: [b_id, "n"]}
    - {name: ds, parent: cs, table: d, shape: List, value: id}
  expected: |
    select json_object('id', id, 'bs', (select <<json_object('id', b.id, 'cs', (select <<json_object('b_id', b_id, 'n', n, 'ds', (
      select <<d.id order by d.id>> from d where d.b_id = c.b_id and d.n = c.n)) order by n>> from c where b_id = b.id)) order by b.id>> from b where a_id = a.id)) from a
  steps:
    - update b set id = 9 where id = 1
    - update c set n = 7 where b_id = 9 and n = 1
    - delete from c where n = 2
    - update a set id = 8 where id = 1
    - delete from b where id = 2
    - replace into a values (2)
    - delete from a where id = 3

- name: SET NULL on a column that documents show
  schema: |
    create table brands (id int primary key, name text); create table staff (id int primary key);
    create table goods (id int primary key, brand_id int, editor_id int,
      foreign key (brand_id) references brands (id) on delete set null on update set null, foreign key (editor_id) references staff (id) on delete set null);
    insert into brands values (1, 'x'), (2, 'y'); insert into staff values (1); insert into goods values (1, 1, 1), (2, 2, 1);
  tables:
    - {name: good, table: goods, columns: [id]}
    - {name: brand, table: brands, value: name}
  expected: select json_object('id', id, 'brand', (select name from brands where id = brand_id)) from goods
  steps:
    - delete from staff
    - update brands set name = 'z'
    - gap: delete from brands where id = 1
    - gap: update brands set id = 3

- name: a cascade from tables that the spec does not name
  schema: |
    create table regions (id int primary key, name text);
    create table tenants (id int primary key, code varchar(9) unique, name text, region_id int, foreign key (region_id) references regions (id) on delete cascade);
    create table orders (id int primary key, tenant varchar(9), foreign key (tenant) references tenants (code) on delete cascade on update cascade);
    insert into regions values (1, 'n'), (2, 's'); insert into tenants values (1, 'a', '', 1), (2, 'b', '', 2), (3, 'c', '', 2);
    insert into orders values (1, 'a'), (2, 'b'), (3, 'c');
  tables:
    - {name: order, table: orders, columns: [id, tenant]}
  expected: select json_object('id', id, 'tenant', tenant) from orders
  steps:
    - update tenants set name = 'n'; update regions set name = 'n'; insert into tenants values (4, 'd', '', 1)
    - gap: update tenants set code = 'C' where id = 3
    - gap: delete from tenants where id = 2
    - gap: delete from regions where id = 1

- name: a cascade whose event has the documents' ids costs no sweep
  schema: |
    create table logins (id bigint primary key);
    create table profiles (id bigint primary key, foreign key (id) references logins (id) on delete cascade on update cascade);
    create table wallets (id bigint primary key, foreign key (id) references logins (id) on delete cascade on update cascade);
    create table coins (id int primary key, owner bigint, foreign key (owner) references wallets (id) on delete cascade on update cascade);
    insert into logins values (1), (2), (3); insert into profiles table logins; insert into wallets table logins; insert into coins values (1, 1), (2, 2), (3, 3);
  tables:
    - {name: profile, table: profiles, columns: [id]}
    - {name: coins, table: coins, join: {owner: id}, shape: List, value: id}
  expected: select json_object('id', id, 'coins', (select <<id order by id>> from coins where owner = profiles.id)) from profiles
  steps:
    - delete from wallets where id = 1
    - update logins set id = 9 where id = 2
    - delete from logins where id = 3

- name: a cascade down a tree
  schema: |
    create table folders (id int primary key, up int, foreign key (up) references folders (id) on delete cascade);
    insert into folders values (1, null), (2, 1), (3, 2), (4, null);
  tables:
    - {name: folder, table: folders, columns: [id]}
  expected: select json_object('id', id) from folders
  steps:
    - gap: delete from folders where id = 1

- name: keys that ignore case, accents and trailing spaces
  schema: |
    create table p (code varchar(9) collate utf8mb4_general_ci primary key); create table q (id int primary key, code varchar(9) charset latin1);
    create table c (id int primary key, code varchar(9) collate utf8mb4_general_ci, foreign key (code) references p (code) on delete cascade on update cascade);
    insert into p values ('Café'), ('b '), ('😀'); insert into c values (1, 'CAFE'), (2, 'B'); insert into q values (1, 'café');
  tables:
    - {name: p, table: p, fields: {id: code}}
    - {name: cs, table: c, shape: List, value: id}
    - {name: qs, table: q, join: {code: code}, shape: List, value: code}
  expected: |
    select json_object('id', code, 'cs', (select <<id order by id>> from c where c.code = p.code), 'qs', (select <<code order by id>> from q where q.code = p.code)) from p
  steps:
    - insert into c values (3, 'cafe  ')
    - update c set code = 'b' where id = 1
    - update p set code = 'CAFÉ' where code = 'cafe'
    - update q set code = 'B'
    - insert into q values (2, 'càfé'), (3, '€')
    - delete from p where code = 'B'

- name: a key with a NUL in it
  id: replace(d ->> '$.id', '\0', _utf8mb4 0xf48fbfbf)
  schema: create table p (id varchar(9) collate utf8mb4_0900_bin primary key); create table c (n int primary key, p varchar(9) collate utf8mb4_0900_bin); insert into p values ('a'), ('a\0b');
  tables:
    - {name: p, table: p, columns: [id]}
    - {name: cs, table: c, join: {p: id}, shape: List, value: "n"}
  expected: select json_object('id', id, 'cs', (select <<n order by n>> from c where c.p = p.id)) from p
  steps:
    - insert into c values (1, 'a\0b')
    - delete from p where id <> 'a'

- name: each type has its stated form
  schema: |
    create table v (id bigint unsigned primary key, flag tinyint(1), small tinyint, padded int(5) zerofill, bit1 bit(1), bits bit(10), y year,
      n decimal(40, 10), f float, g double, d date, dt datetime(6), ts timestamp(3) null, t time(1), e enum('it''s', 'b'), s set('x', 'y'), j json,
      b varbinary(9), l varchar(9) charset latin1, c char(5), at point srid 4326);
    insert into v (id) values (9007199254740993);
    create table wanted (id bigint unsigned primary key, document text);
    insert into wanted values (9007199254740993, '{}');
  tables:
    - {name: v, table: v, omit: [Nulls], columns: [id, flag, small, padded, bit1, bits, "y", "n", f, g, d, dt, ts, t, e, s, j, b, l, c, at], fields: {big: small > 1, sum: flag + 0}}
  id: regexp_substr(d, '[0-9]+')
  expected: select concat('{"id":', id, if(document = '{}', '', concat(',', document)), '}') from wanted
  steps:
    - |
      insert into v values (18446744073709551615, 2, 1, 42, 1, 513, 2026, 123456789012345678901234567890.0123456789, 0.1, 1e300, '0001-01-01',
        '2026-01-02 03:04:05.678900', '2026-01-02 12:04:00+09:00', '-838:00:00.5', 'it''s', 'y,x', '{"n": 9007199254740995, "a": null}', 0x00ff, 'é€', 'a  ',
        st_geomfromtext('point(48.5 2.25)', 4326));
      insert into wanted values (18446744073709551615, '"flag": true, "small": 1, "padded": 42, "bit1": true, "bits": 513, "y": 2026,
        "n": 123456789012345678901234567890.0123456789, "f": 0.1, "g": 1e300, "d": "0001-01-01", "dt": "2026-01-02T03:04:05.6789",
        "ts": "2026-01-02T03:04:00+00:00", "t": "-838:00:00.5", "e": "it''s", "s": "x,y", "j": {"n": 9007199254740995, "a": null}, "b": "00ff",
        "l": "é€", "c": "a", "at": {"type": "Point", "coordinates": [2.25, 48.5]}, "big": false, "sum": 2')
    - |
      set sql_mode = ''; update v set d = '2026-00-01', dt = 0, ts = 0, flag = 0, bit1 = 0 where id = 9007199254740993;
      update wanted set document = '"flag": false, "bit1": false, "sum": 0' where id = 9007199254740993
    - delete from v where flag; delete from wanted where id > 1e19

- name: zero dates, which events show as a default
  schema: |
    set sql_mode = ''; create table t (id int primary key, due date not null default '2000-01-01', seen datetime);
    insert into t values (1, 0, 0);
  tables:
    - {name: t, table: t, columns: [id, due], fields: {never: seen is null}}
  expected: select json_object('id', id, 'due', if(year(due), due, null), 'never', seen <=> null) from t
  steps:
    - update t set due = '2000-01-01'
    - update t set seen = null

- name: times and decimals as keys
  id: concat('["', d ->> '$.day', '","', d ->> '$.at', '","', d ->> '$.ms', '","', d ->> '$.ts', '","', d ->> '$.price', '","', d ->> '$.flag', '"]')
  schema: |
    create table t (day date, at datetime(6), ms datetime(2), ts timestamp, price decimal(30, 2), flag boolean, n int, primary key (day, at, ms, ts, price, flag));
  tables:
    - {name: t, table: t, columns: ["n", flag], fields: {day: concat(day), at: concat(at), ms: concat(ms), ts: concat(ts), price: concat(price)}}
  expected: select json_object('n', n, 'flag', flag = 1, 'day', concat(day), 'at', concat(at), 'ms', concat(ms), 'ts', concat(ts), 'price', concat(price)) from t
  steps:
    - |
      insert into t select '1500-02-03', '1969-12-31 23:59:59.000001', '2026-01-01 00:00:00.10', '2026-01-01', 100000000000000000000.50 + n, flag, 0
      from (values row(0), row(1), row(2)) a (n), (values row(0), row(1)) b (flag)
    - update t set n = 1
    - update t set at = '2026-01-01' where flag
    - delete from t where not flag

- name: a long concatenation, in the entry's order
  schema: |
    create table p (id int primary key); create table c (id int primary key, p_id int, word text, index (p_id)); insert into p values (1), (2), (3);
    insert into c with recursive s (n) as (select 1 union all select n + 1 from s where n < 900) select n, 1 + n % 2, md5(n) from s;
  tables:
    - {name: p, table: p, columns: [id]}
    - {name: c, table: c, join: {p_id: id}, orderBy: [word desc], aggregates: {words: group_concat(word), ids: json_arrayagg(id), any: max(id > 899)}}
  expected: |
    select json_object('id', p.id, 'words', group_concat(word order by word desc), 'ids', if(count(c.id), <<c.id order by word desc>> , null),
      'any', cast(elt(1 + max(c.id > 899), 'false', 'true') as json)) from p left join c on p_id = p.id group by p.id
  steps:
    - update c set word = 'z' where id = 5

- name: filters that ask a JSON array
  schema: create table p (id int primary key, sizes json); insert into p values (1, '[1]'), (2, '[2]'), (3, '[2, 3]'), (4, null);
  tables:
    - name: p
      table: p
      where: exists (select 1 from json_table(sizes, '$[*]' columns (size int path '$')) j where size = 2)
      columns: [id]
    - {name: own, table: p, join: {id: id}, where: "id in (select size from json_table(sizes, '$[*]' columns (size int path '$')) j)", value: id}
  expected: select json_object('id', id, 'own', if(id member of (sizes), id, null)) from p where 2 member of (sizes)
  steps:
    - update p set sizes = '[2]'

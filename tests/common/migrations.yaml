# Everyday migrations and schemas. The form is that of cases.yaml, and:
#   stalls:  a last step. The pipeline cannot follow it, so SourceValid must turn false, and Verified must not be true.
#   role:    statements for a new role {role}, which the pipeline logs in as. They make the publication for_search.
#   identity: own   Replica identities stay as the schema has them.
# `NOT NULL ... NOT VALID` needs PostgreSQL 18.

- name: nulls filled in, then NOT NULL
  schema: |
    create table teams (id int primary key, name text); insert into teams values (1, 'general');
    create table items (id int primary key, archived boolean, state text, note text, team_id int references teams);
    insert into items values (1, false, null, 'x', 1), (2, null, 'x', 'x', 1), (3, false, 'x', null, 1), (4, false, 'x', 'x', null);
  tables:
    - {name: item, table: items, where: archived = false, columns: [id, state, note]}
    - {name: team, table: teams, value: name}
  expected: |
    select jsonb_build_object('id', id, 'state', state, 'note', note, 'team', (select name from teams where id = team_id))
    from items where archived = false
  steps:
    - begin; alter table items alter state set default 'draft'; update items set state = 'draft' where state is null; alter table items alter state set not null; commit
    - begin; update items set archived = false where archived is null; alter table items alter archived set not null; commit
    - begin; alter table items alter team_id set default 1; update items set team_id = 1 where team_id is null; set constraints all immediate; alter table items alter team_id set not null; commit
    - alter table items add constraint note_given not null note not valid
    - update items set note = '' where note is null

- name: a column is given another collation
  schema: |
    create collation natural_order (provider = icu, locale = 'und-u-kn-true');
    create table sites (id int primary key); create table racks (id int primary key, site_id int references sites, name varchar(100));
    insert into sites values (1); insert into racks values (1, 1, 'r2'), (2, 1, 'r10');
  tables:
    - {name: site, table: sites, columns: [id]}
    - {name: racks, table: racks, shape: List, orderBy: [name], value: name}
  expected: select jsonb_build_object('id', id, 'racks', array(select name from racks where site_id = sites.id order by name, id)) from sites
  steps:
    - alter table racks alter name type varchar(100) collate natural_order

- name: a partition edited while it is detached
  schema: |
    create table items (id int primary key, name text) partition by range (id);
    create table items_a partition of items for values from (0) to (100); create table items_b partition of items for values from (100) to (200);
    insert into items values (1, 'old'), (101, 'old'), (102, 'old');
  tables:
    - {name: item, table: items, columns: [id, name]}
  expected: select to_jsonb(items) from items
  steps:
    - |
      alter table items detach partition items_b; update items_b set name = 'new'; delete from items_b where id = 102;
      alter table items attach partition items_b for values from (100) to (200)

- name: a table edited under another name
  schema: create table tags (id int primary key, label text); insert into tags values (1, 'x');
  tables:
    - {name: tag, table: tags, columns: [id, label]}
  expected: select to_jsonb(tags) from tags
  steps:
    - begin; alter table tags rename to tags_tmp; update tags_tmp set label = 'y'; alter table tags_tmp rename to tags; commit

- name: the key is widened
  schema: create table orders (id int primary key, tenant int not null default 1); insert into orders values (1);
  tables:
    - {name: order, table: orders, columns: [id, tenant]}
  expected: select to_jsonb(orders) from orders
  steps: []
  stalls: alter table orders drop constraint orders_pkey, add primary key (tenant, id); insert into orders values (1, 2)

- name: an enum label that the filter names is renamed
  schema: |
    create type state as enum ('active', 'discontinued');
    create table items (id int primary key, state state); insert into items values (1, 'active');
  tables:
    - {name: item, table: items, where: "state <> 'discontinued'", columns: [id]}
  expected: select jsonb_build_object('id', id) from items
  steps: []
  stalls: alter type state rename value 'discontinued' to 'retired'

- name: a value that Debezium cannot parse, in an unused column
  schema: create table t (id int primary key, gap interval); insert into t (id) values (0);
  tables:
    - {name: t, table: t, columns: [id]}
  expected: select jsonb_build_object('id', id) from t
  steps:
    - insert into t values (1, '2147483648 hours'); insert into t (id) values (2)
    - insert into t (id) values (3)

- name: a child with a generated column and an optional parent
  schema: |
    create table authors (id int primary key);
    create table posts (id int primary key, author_id int references authors on delete set null, title text,
                        words tsvector generated always as (to_tsvector('simple', title)) stored);
    insert into authors values (1), (2); insert into posts values (1, 1, 'a'), (2, null, 'b');
  tables:
    - {name: author, table: authors, columns: [id]}
    - {name: titles, table: posts, shape: List, value: title}
  expected: select jsonb_build_object('id', id, 'titles', array(select title from posts where author_id = authors.id order by id)) from authors
  steps:
    - update posts set author_id = 2
    - delete from authors where id = 2

- name: a collection table with no key
  schema: |
    create table book (id bigint primary key); create table book_keywords (book_id bigint not null references book, keyword text);
    insert into book values (1), (2); insert into book_keywords values (1, 'x'), (1, 'x'), (1, 'y');
  tables:
    - {name: book, table: book, columns: [id]}
    - {name: keywords, table: book_keywords, shape: List, value: keyword, orderBy: [keyword]}
  expected: select jsonb_build_object('id', id, 'keywords', array(select keyword from book_keywords where book_id = id order by 1)) from book
  steps:
    - update book_keywords set book_id = 2 where keyword = 'y'

- name: one live row among soft-deleted ones
  schema: |
    create table variant (id text primary key);
    create table price (id text primary key, variant_id text not null references variant, amount int, deleted_at timestamptz);
    create unique index on price (variant_id) where deleted_at is null;
    insert into variant values ('v1'); insert into price values ('p1', 'v1', 5, '2026-01-01'), ('p2', 'v1', 6, null);
  tables:
    - {name: variant, table: variant, columns: [id]}
    - {name: price, table: price, where: deleted_at is null, value: amount}
  expected: select jsonb_build_object('id', id, 'price', (select amount from price where variant_id = variant.id and deleted_at is null)) from variant
  steps:
    - update price set deleted_at = now()
    - update price set deleted_at = null where id = 'p1'

- name: a foreign key between two collations
  schema: |
    create table p (id int primary key); create table c (code text collate "C" primary key, p_id int references p);
    create table g (id int primary key, code text collate "und-x-icu" references c);
    insert into p values (1); insert into c values ('a', 1); insert into g values (1, 'a');
  tables:
    - {name: p, table: p, columns: [id]}
    - {name: far, table: g, through: {table: c}, shape: List, value: id}
  expected: select jsonb_build_object('id', id, 'far', array(select g.id from g join c on g.code = c.code collate "C" where p_id = p.id order by g.id)) from p
  steps:
    - insert into g values (2, 'a')

- name: a role that may read only some columns
  identity: own
  role: grant select (id, name) on users to {role}; create publication for_search for table users
  schema: create table users (id int primary key, name text, password_hash text); insert into users values (1, 'a', 'x');
  tables:
    - {name: user, table: users, columns: [id, name]}
  expected: select jsonb_build_object('id', id, 'name', name) from users
  steps:
    - update users set name = 'b'

-- mysql --init-command='set @products = 200000' < data.sql
-- The rows of ../data.sql.
set time_zone = '+00:00', cte_max_recursion_depth = 100000000, foreign_key_checks = 0;

insert into categories
with recursive s (id) as (select 1 union all select id + 1 from s where id < 1110)
select id, if(id > 10, (id - 1) div 10, null), concat('category ', id) from s;

insert into products (id, category_id, name, description, status, created_at)
with recursive s (id) as (select 1 union all select id + 1 from s where id < @products),
               words (n) as (select 1 union all select n + 1 from words where n < 30)
select id,
       111 + id % 1000,
       concat('product ', id),
       (select group_concat('w', (id * 7919 + n * n * 104729) % 5003 order by n separator ' ') from words),
       if(id % 50 = 0, 'discontinued', 'active'),
       '2020-01-01' + interval id * 7919 % 2500 day
from s;

insert into product_variants
select id * 10 + n, id, concat('sku-', id, '-', n), 1 + (id * 31 + n * 17) % 50000 / 100, (id + n) % 40
from products join (values row(1), row(2), row(3), row(4), row(5)) s (n) on n <= 1 + id % 5
order by 1;

set foreign_key_checks = 1;
analyze table categories, products, product_variants;

-- mysql --default-character-set=utf8mb4 --init-command='set @claims = 830000' < data.sql
-- The rows of ../data.sql.
set time_zone = '+00:00', cte_max_recursion_depth = 100000000, foreign_key_checks = 0;

create temporary table s (id bigint primary key)
with recursive r (id) as (select 1 union all select id + 1 from r where id < greatest(@claims, 60000)) select id from r;
create temporary table two select n from (values row(1), row(2)) v (n);

insert into users
select id, concat('고객 ', id), concat('user', id, '@example.com'), if(id % 7 > 0, concat('010-', id), null)
from s where id <= @claims div 4 + 50;
insert into sellers  select id, concat('판매자 ', id), elt(1 + id % 3, 'gold', 'silver', 'new') from s where id <= 2000;
insert into channels select id, elt(id, 'gift', 'store', 'live') from s where id <= 3;
insert into brands   select id, concat('brand ', id) from s where id <= 500;
insert into carriers select id, concat('carrier ', id) from s where id <= 12;
insert into tags     select id, concat('tag ', id) from s where id <= 20;
insert into claim_reasons   select id, if(id > 5, 1 + id % 5, null), concat('사유 ', id) from s where id <= 40;
insert into products        select id, 1 + id % 500, concat('상품 ', id) from s where id <= 20000;
insert into product_options select id, 1 + id % 20000, concat('option ', id) from s where id <= 60000;

insert into orders
select id, concat('o-', id), 1 + id * 7919 % (@claims div 4), 1 + id % 2000, 1 + id % 3,
       '2020-01-01' + interval id * 2500 div @claims day
from s where id <= @claims;
insert into order_items
select id * 10 + n, id, 1 + (id * 31 + n) % 60000, 1000 + id % 900 * 100
from orders join two on n <= 1 + id % 2;
insert into payments
select id * 10 + n, id, elt(1 + id % 3, 'card', 'wallet', 'transfer'), (id + n) % 2 = 0, ordered_at + interval n minute
from orders join two on n = 1 or id % 5000 = 0;

insert into claims
select id, id, 6 + id % 35, if(id % 3 = 0, 1 + id % 50, null),
       elt(1 + id % 3, 'cancel', 'exchange', 'return'),
       elt(1 + id % 5, 'requested', 'collecting', 'inspecting', 'refunded', 'rejected'),
       elt(1 + id % 2, 'buyer', 'seller'),
       if(id % 4 = 0, concat('메모 ', id), null),
       ordered_at + interval 3 day, ordered_at + interval 4 day
from orders;
insert into claim_items select order_id, id, 1 + id % 3 from order_items;
insert into refunds
select id * 10 + n, id, 500 * n + id % 1000, requested_at + interval n day
from claims join two on n <= 1 + id % 2 where status = 'refunded';
insert into shipments
select id * 10 + n, id, 1 + (id + n) % 12, elt(n, 'collect', 'resend'), concat('t-', id, '-', n), requested_at + interval n day
from claims join two on n <= field(kind, 'return', 'exchange');
insert into claim_tags select id, 1 + (id + n * 7) % 20 from claims join two on n <= id % 3;

drop temporary table s, two;
set foreign_key_checks = 1;
analyze table users, sellers, products, product_options, orders, order_items, payments, claims, claim_items, refunds,
    shipments, claim_tags;

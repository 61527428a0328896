-- The claims of ../schema.sql, for MySQL. ../pipeline.yaml fits it, with `mysql` in place of `postgres`.
create table users           (id bigint primary key, name varchar(99) not null, email varchar(99) not null, phone text);
create table sellers         (id int primary key, name varchar(99) not null, grade varchar(99) not null);
create table channels        (id int primary key, code varchar(99) not null);
create table brands          (id int primary key, name varchar(99) not null);
create table carriers        (id int primary key, name varchar(99) not null);
create table tags            (id int primary key, label varchar(99) not null);
create table claim_reasons   (id int primary key, parent_id int, label varchar(99) not null,
                              foreign key (parent_id) references claim_reasons (id));
create table products        (id int primary key, brand_id int, name varchar(99) not null,
                              foreign key (brand_id) references brands (id));
create table product_options (id int primary key, product_id int not null, name varchar(99) not null,
                              foreign key (product_id) references products (id));

create table orders (
    id bigint primary key,
    order_no varchar(99) not null,
    buyer_id bigint not null,
    seller_id int not null,
    channel_id int not null,
    ordered_at timestamp not null,
    foreign key (buyer_id) references users (id),
    foreign key (seller_id) references sellers (id),
    foreign key (channel_id) references channels (id)
);
create table order_items (
    id bigint primary key,
    order_id bigint not null,
    option_id int not null,
    unit_price decimal(12, 2) not null,
    foreign key (order_id) references orders (id),
    foreign key (option_id) references product_options (id)
);
create table payments (
    id bigint primary key,
    order_id bigint not null,
    method varchar(99) not null,
    escrow boolean not null,
    paid_at timestamp not null,
    foreign key (order_id) references orders (id)
);

create table claims (
    id bigint primary key,
    order_id bigint not null,
    reason_id int,
    handler_id bigint,
    kind varchar(99) not null,
    status varchar(99) not null,
    fault_party varchar(99) not null,
    memo text,
    requested_at timestamp not null,
    modified_at timestamp not null,
    foreign key (order_id) references orders (id),
    foreign key (reason_id) references claim_reasons (id),
    foreign key (handler_id) references users (id)
);
create table claim_items (
    claim_id bigint not null,
    order_item_id bigint not null,
    quantity int not null,
    primary key (claim_id, order_item_id),
    foreign key (claim_id) references claims (id) on delete cascade,
    foreign key (order_item_id) references order_items (id)
);
create table refunds (
    id bigint primary key,
    claim_id bigint not null,
    amount decimal(12, 2) not null,
    refunded_at timestamp not null,
    foreign key (claim_id) references claims (id) on delete cascade
);
create table shipments (
    id bigint primary key,
    claim_id bigint not null,
    carrier_id int not null,
    direction varchar(99) not null,
    tracking_no varchar(99) not null,
    shipped_at timestamp not null,
    foreign key (claim_id) references claims (id) on delete cascade,
    foreign key (carrier_id) references carriers (id)
);
create table claim_tags (
    claim_id bigint not null,
    tag_id int not null,
    primary key (claim_id, tag_id),
    foreign key (claim_id) references claims (id) on delete cascade,
    foreign key (tag_id) references tags (id)
);

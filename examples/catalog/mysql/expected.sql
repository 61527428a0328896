-- What the index must hold, stated without the product: one row a document. Read it with time_zone = '+00:00'.
create view expected_documents as
with recursive paths (id, names) as (
    select id, json_array(name) from categories where parent_id is null
    union all
    select c.id, json_array_append(p.names, '$', c.name) from categories c join paths p on p.id = c.parent_id
)
select p.id,
       json_object(
           'id', p.id,
           'name', p.name,
           'description', p.description,
           'created_at', date_format(p.created_at, '%Y-%m-%dT%T+00:00'),
           'category_path', coalesce(paths.names, json_array()),
           'variants', cast(concat('[', coalesce(v.list, ''), ']') as json),
           'min_price', v.min_price,
           'in_stock', v.stocked is true
       ) as document
from products p
left join paths on paths.id = p.category_id
left join lateral (
    select group_concat(json_object('sku', sku, 'price', price, 'stock', stock) order by id) as list,
           min(price) as min_price,
           sum(stock > 0) as stocked
    from product_variants where product_id = p.id
) v on true
where p.status <> 'discontinued';

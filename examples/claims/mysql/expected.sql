-- The views of ../expected.sql. Read them with time_zone = '+00:00' and a large group_concat_max_len.
create view expected_documents as
with recursive paths (id, labels) as (
    select id, json_array(label) from claim_reasons where parent_id is null
    union all
    select r.id, json_array_append(p.labels, '$', r.label) from claim_reasons r join paths p on p.id = r.parent_id
)
select c.id,
       json_object(
           'id', c.id, 'kind', c.kind, 'status', c.status, 'fault_party', c.fault_party, 'memo', c.memo,
           'requested_at', date_format(c.requested_at, '%Y-%m-%dT%T+00:00'),
           'modified_at', date_format(c.modified_at, '%Y-%m-%dT%T+00:00'),
           'open', c.status not in ('refunded', 'rejected'),
           'reason_path', coalesce(paths.labels, json_array()),
           'handler', (select json_object('id', id, 'name', name) from users where id = c.handler_id),
           'order_no', o.order_no, 'ordered_at', date_format(o.ordered_at, '%Y-%m-%dT%T+00:00'),
           'channel', (select code from channels where id = o.channel_id),
           'buyer', (select json_object('id', id, 'name', name, 'email', email, 'phone', phone) from users where id = o.buyer_id),
           'seller', (select json_object('id', id, 'name', name, 'grade', grade) from sellers where id = o.seller_id),
           'payment', (select json_object('method', method, 'escrow', escrow is true)
                       from payments where order_id = o.id order by paid_at desc, id limit 1),
           'items', cast(concat('[', coalesce(items.list, ''), ']') as json), 'item_count', items.count, 'total_quantity', items.quantity,
           'refunds', cast(concat('[', coalesce(refunds.list, ''), ']') as json), 'refund_total', coalesce(refunds.total, 0),
           'last_refunded_at', date_format(refunds.last, '%Y-%m-%dT%T+00:00'),
           'shipments', cast(concat('[', coalesce(shipments.list, ''), ']') as json),
           'tags', cast(concat('[', coalesce(tags.list, ''), ']') as json)
       ) as document
from claims c
join orders o on o.id = c.order_id
left join paths on paths.id = c.reason_id
join lateral (
    select group_concat(json_object('order_item_id', ci.order_item_id, 'quantity', ci.quantity, 'unit_price', oi.unit_price,
                                    'option_id', po.id, 'option_name', po.name, 'product_id', p.id, 'product_name', p.name,
                                    'brand', b.name) order by ci.order_item_id) as list,
           count(*) as count, sum(ci.quantity) as quantity
    from claim_items ci
    join order_items oi on oi.id = ci.order_item_id
    join product_options po on po.id = oi.option_id
    join products p on p.id = po.product_id
    left join brands b on b.id = p.brand_id
    where ci.claim_id = c.id
) items
join lateral (
    select group_concat(json_object('amount', amount, 'refunded_at', date_format(refunded_at, '%Y-%m-%dT%T+00:00'))
                        order by refunded_at, id) as list,
           sum(amount) as total, max(refunded_at) as last
    from refunds where claim_id = c.id
) refunds
join lateral (
    select group_concat(json_object('direction', s.direction, 'tracking_no', s.tracking_no, 'carrier', k.name,
                                    'shipped_at', date_format(s.shipped_at, '%Y-%m-%dT%T+00:00')) order by s.shipped_at, s.id) as list
    from shipments s join carriers k on k.id = s.carrier_id where s.claim_id = c.id
) shipments
join lateral (
    select group_concat(json_quote(t.label) order by t.id) as list
    from claim_tags ct join tags t on t.id = ct.tag_id where ct.claim_id = c.id
) tags;

create view legacy_documents as
select e.id, json_replace(e.document, '$.payment.escrow',
                          (select p.escrow from claims c join payments p on p.order_id = c.order_id
                           where c.id = e.id order by p.paid_at limit 1) is true) as document
from expected_documents e;

-- Gives a digest of the definition of the view, materialised view or foreign table that is the row
-- `c` of pg_class. Only a plain view runs its query when it is read.
select md5(concat(
    c.relkind,
    (select ev_action from pg_rewrite where ev_class = c.oid and ev_type = '1' and c.relkind = 'v'),
    array(
        select (attname, atttypid, attcollation) from pg_attribute
        where attrelid = c.oid and attnum > 0 and not attisdropped
        order by attnum)))

-- One document::catalog::Table for each OID in $1. It takes no lock on the tables.
select json_build_object(
    'oid', c.oid::int8,
    'name', json_build_object('schema', n.nspname, 'name', c.relname),
    'kind', c.relkind::text,
    'has_row_security', c.relrowsecurity,
    'hides_rows', row_security_active(c.oid),
    'readable', has_table_privilege(c.oid, 'select') and has_schema_privilege(n.oid, 'usage'),
    'owned', pg_has_role(c.relowner, 'usage'),
    'has_inheritors', c.relkind = 'r' and exists (select from pg_inherits where inhparent = c.oid),
    'estimated_rows', stored.estimated_rows,
    'leaves', stored.leaves,
    'partition_of', array(
        select json_build_object('schema', wn.nspname, 'name', w.relname)
        from pg_partition_ancestors(c.oid) whole
        join pg_class w on w.oid = whole.relid and w.oid <> c.oid
        join pg_namespace wn on wn.oid = w.relnamespace),
    'columns', array(
        select json_build_object(
            'name', a.attname,
            'number', a.attnum,
            'not_null', a.attnotnull,
            'generated', a.attgenerated::text,
            'declared', format('%s.%s', dn.nspname, d.typname),
            'deterministic_collation', coalesce((select collisdeterministic from pg_collation where oid = a.attcollation), true),
            'ty', (
                with recursive chain (oid, is_array, depth) as (
                    select a.atttypid, false, 0
                    union all
                    select case when t.typtype = 'd' then t.typbasetype else t.typelem end, is_array or t.typtype <> 'd', depth + 1
                    from chain join pg_type t using (oid)
                    where t.typtype = 'd' or (t.typcategory = 'A' and t.typelem <> 0))
                select json_build_object(
                    'schema', tn.nspname, 'name', t.typname, 'class', t.typtype::text, 'array', is_array,
                    'json_cast', exists (select from pg_cast where castsource = t.oid and casttarget = 'json'::regtype))
                from chain join pg_type t using (oid) join pg_namespace tn on tn.oid = t.typnamespace
                order by depth desc limit 1),
            'labels', case when dn.nspname = 'pg_catalog' then '{}' else (
                with recursive within (oid) as (
                    select a.atttypid
                    union
                    select inner_type from within join pg_type t using (oid), lateral (
                        select t.typbasetype union all select t.typelem
                        union all select atttypid from pg_attribute where attrelid = t.typrelid and attnum > 0) parts (inner_type)
                    where inner_type <> 0)
                select coalesce(json_object_agg(key, label), '{}') from (
                    select e.oid::text, e.enumlabel from within join pg_enum e on e.enumtypid = within.oid
                    union all
                    select attrelid || '.' || attnum, attname
                    from within join pg_type t using (oid) join pg_attribute on attrelid = t.typrelid and attnum > 0) named (key, label)) end)
        from pg_attribute a
        join pg_type d on d.oid = a.atttypid
        join pg_namespace dn on dn.oid = d.typnamespace
        where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
        order by a.attnum),
    'indexes', array(
        select json_build_object('unique', i.indisunique, 'primary', i.indisprimary, 'columns', array(
            select attname from unnest(i.indkey) with ordinality k (number, position)
            join pg_attribute on attrelid = c.oid and attnum = k.number
            where k.position <= i.indnkeyatts order by k.position))
        from pg_index i
        where i.indrelid = c.oid and i.indisvalid and i.indpred is null and i.indexprs is null),
    'foreign_keys', array(
        select json_build_object('target', f.confrelid::int8,
            'columns', array(
                select attname from unnest(f.conkey) with ordinality k (number, position)
                join pg_attribute on attrelid = f.conrelid and attnum = k.number order by k.position),
            'target_columns', array(
                select attname from unnest(f.confkey) with ordinality k (number, position)
                join pg_attribute on attrelid = f.confrelid and attnum = k.number order by k.position))
        from pg_constraint f
        where f.conrelid = c.oid and f.contype = 'f'
        order by f.conname))
from pg_class c
join pg_namespace n on n.oid = c.relnamespace
cross join lateral (
    with recursive parts (oid) as (
        select c.oid
        union all
        select inhrelid from parts join pg_inherits on inhparent = parts.oid where c.relkind = 'p' and not inhdetachpending)
    select coalesce(sum(greatest(l.reltuples, pg_stat_get_live_tuples(l.oid), 0)), 0)::int8 as estimated_rows,
        coalesce(json_agg(json_build_object(
            'oid', l.oid::int8,
            'name', json_build_object('schema', ln.nspname, 'name', l.relname),
            'file', l.relfilenode::int8,
            'logged', l.relkind = 'r' and l.relpersistence = 'p',
            'full_identity', l.relreplident = 'f',
            'identity', identity.columns,
            'generated_in_identity', generated.columns && identity.columns or (l.relreplident = 'f' and generated.columns <> '{}'),
            'full_is_safe', generated.columns = '{}') order by l.oid), '[]') as leaves
    from parts
    join pg_class l on l.oid = parts.oid and l.relkind in ('r', 'f')
    join pg_namespace ln on ln.oid = l.relnamespace
    cross join lateral (select array(
        select attname from pg_index i
        cross join unnest(i.indkey) with ordinality k (number, position)
        join pg_attribute on attrelid = l.oid and attnum = k.number
        where i.indrelid = l.oid and i.indisvalid and i.indimmediate and k.position <= i.indnkeyatts
            and case l.relreplident when 'd' then i.indisprimary when 'i' then i.indisreplident else false end
        order by k.position) as columns) identity
    cross join lateral (select array(
        select attname from pg_attribute
        where attrelid = l.oid and attgenerated <> '' and not attisdropped
            and current_setting('server_version_num')::int >= 180000) as columns) generated
) stored
where c.oid = any($1::oid[])

-- Gives one table::Table for each OID in $1, and takes no lock on the tables.
-- `c` is the table, `n` is its schema, and `stored` sums up the table with all its partitions.
select json_build_object(
    'oid', c.oid::int8,
    'name', json_build_object('schema', n.nspname, 'name', c.relname),
    'kind', c.relkind::text,
    'has_row_security', c.relrowsecurity,
    'hides_rows', row_security_active(c.oid),
    'is_schema_usable', has_schema_privilege(n.oid, 'usage'),
    'is_itself_full', c.relreplident = 'f',
    'checks_generated', current_setting('server_version_num')::int >= 180000,

    -- The definition leaves out only those columns of pg_class that are known to be harmless.
    -- The version is that of the table's row type, whose row a rename rewrites. The row in
    -- pg_class would not do, since grants and added columns rewrite it.
    'stamp', json_build_object(
        'definition', md5((to_jsonb(c) - '{relacl, relallfrozen, relallvisible, relchecks,
            relfilenode, relfrozenxid, relhasindex, relhasrules, relhassubclass, relhastriggers,
            relminmxid, relnatts, reloptions, relpages, relrewrite, reltablespace, reltoastrelid,
            reltuples, relreplident}'::text[])::text),
        'version', (select xmin::text from pg_type where oid = c.reltype)),
    'schema_stamp', json_build_object(
        'definition', n.oid::text,
        'version', n.xmin::text,
        'excuse', n.nspacl::text),
    'attachments', stored.attachments,
    'branches', stored.branches,

    -- A publication can have the table as one of all tables, by name, or through its schema.
    'publishers', array(
        select json_build_object(
            'name', p.pubname,
            'has_column_list', listed.has_column_list,
            'sends_generated', coalesce(to_jsonb(p) ->> 'pubgencols' = 's', false))
        from pg_publication p, lateral (
            select
                count(*) > 0 as is_listed,
                coalesce(bool_or(to_jsonb(r) ->> 'prattrs' is not null), false) as has_column_list
            from pg_publication_rel r
            where prpubid = p.oid and prrelid = any(stored.oids)) listed
        where (pubupdate or pubdelete) and (puballtables or is_listed or exists (
            select from pg_depend whole join pg_depend part using (classid, objid)
            where classid = to_regclass('pg_catalog.pg_publication_namespace')
                and whole.refclassid = 'pg_publication'::regclass and whole.refobjid = p.oid
                and part.refclassid = 'pg_namespace'::regclass and part.refobjid = n.oid))
        order by p.pubname),

    'owned', pg_has_role(c.relowner, 'usage'),
    'has_inheritors', c.relkind = 'r' and exists (select from pg_inherits where inhparent = c.oid),
    'estimated_rows', stored.estimated_rows,
    'leaves', stored.leaves,
    'partition_of', array(
        select json_build_object('schema', wn.nspname, 'name', w.relname)
        from pg_partition_ancestors(c.oid) whole
        join pg_class w on w.oid = whole.relid and w.oid <> c.oid
        join pg_namespace wn on wn.oid = w.relnamespace),

    -- `a` is the column, and `d` is its declared type.
    'columns', array(
        select json_build_object(
            'name', a.attname,
            'number', a.attnum,
            'not_null', a.attnotnull and not exists (
                select from pg_constraint
                where conrelid = c.oid and contype = 'n' and conkey[1] = a.attnum
                    and not convalidated),
            'readable', has_column_privilege(c.oid, a.attnum, 'select'),
            'stamp', json_build_object(
                'definition', concat_ws(
                    ' ', a.attname, a.atttypid, a.atttypmod, a.attcollation, a.attgenerated, (
                        select oid from pg_attrdef
                        where adrelid = c.oid and adnum = a.attnum and a.attgenerated <> '')),
                'version', a.xmin::text,
                'excuse', a.attacl::text),
            'type_oid', a.atttypid::int8,
            'collation', (
                select json_build_object(
                    'oid', k.oid::int8,
                    'sql', format('%I.%I', nspname, collname))
                from pg_collation k join pg_namespace kn on kn.oid = collnamespace
                where k.oid = a.attcollation and collprovider <> 'd'),
            'generated', a.attgenerated::text,
            'declared', format('%s.%s', dn.nspname, d.typname),
            'deterministic_collation', coalesce(
                (select collisdeterministic from pg_collation where oid = a.attcollation), true),
            'ty', ({base_type}),
            -- `within` has the column's type, and each type inside its domains, arrays and
            -- composites.
            'labels', case when dn.nspname = 'pg_catalog' then '{}' else (
                with recursive within (oid) as (
                    select a.atttypid
                    union
                    select inner_type
                    from within join pg_type t using (oid), lateral (
                        select t.typbasetype
                        union all
                        select t.typelem
                        union all
                        select atttypid from pg_attribute where attrelid = t.typrelid and attnum > 0
                    ) parts (inner_type)
                    where inner_type <> 0)
                select coalesce(json_object_agg(key, label), '{}')
                from (
                    select e.oid::text, e.enumlabel
                    from within join pg_enum e on e.enumtypid = within.oid
                    union all
                    select attrelid || '.' || attnum, attname
                    from within
                    join pg_type t using (oid)
                    join pg_attribute on attrelid = t.typrelid and attnum > 0
                ) named (key, label)) end)
        from pg_attribute a
        join pg_type d on d.oid = a.atttypid
        join pg_namespace dn on dn.oid = d.typnamespace
        where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
        order by a.attnum),

    -- The columns after `indnkeyatts` are those of INCLUDE, and are no part of the key.
    'indexes', array(
        select json_build_object(
            'unique', i.indisunique,
            'primary', i.indisprimary,
            'predicate', i.indpred::text,
            'is_inverted', (
                select amname = 'gin'
                from pg_class x join pg_am m on m.oid = x.relam
                where x.oid = i.indexrelid),
            'columns', array(
                select attname
                from unnest(i.indkey) with ordinality k (number, position)
                join pg_attribute on attrelid = c.oid and attnum = k.number
                where k.position <= i.indnkeyatts
                order by k.position))
        from pg_index i
        where i.indrelid = c.oid and i.indisvalid and i.indexprs is null
        order by i.indexrelid),

    -- In `indkey`, the number 0 stands for an expression.
    'expression_indexes', array(
        select json_build_object(
            'expression', i.indexprs::text,
            'unique', i.indisunique and i.indnkeyatts = 1)
        from pg_index i
        where i.indrelid = c.oid and i.indisvalid and i.indkey[0] = 0 and i.indpred is null
        order by i.indexrelid),

    -- A partition's foreign key is left out if it is only a copy of its parent's.
    'foreign_keys', array(
        select json_build_object(
            'target', (
                select json_build_object('schema', tn.nspname, 'name', t.relname)
                from pg_class t join pg_namespace tn on tn.oid = t.relnamespace
                where t.oid = f.confrelid),
            'is_on_a_partition', f.conrelid <> c.oid,
            'columns', array(
                select attname
                from unnest(f.conkey) with ordinality k (number, position)
                join pg_attribute on attrelid = f.conrelid and attnum = k.number
                order by k.position),
            'target_columns', array(
                select attname
                from unnest(f.confkey) with ordinality k (number, position)
                join pg_attribute on attrelid = f.confrelid and attnum = k.number
                order by k.position))
        from pg_constraint f
        where f.conrelid = any(stored.oids) and f.contype = 'f'
            and (f.conrelid = c.oid or f.conparentid = 0)
        order by f.conrelid <> c.oid, f.conname))
from pg_class c
join pg_namespace n on n.oid = c.relnamespace
cross join lateral (
    -- `parts` has the table and its partitions at every level, and `l` is one of those parts.
    with recursive parts (oid, parent, attachment, depth) as (
        select c.oid, null::oid, null, 0
        union all
        select inhrelid, inhparent, i.xmin::text, depth + 1
        from parts join pg_inherits i on inhparent = parts.oid
        where c.relkind = 'p' and not inhdetachpending)
    select
        array_agg(l.oid) as oids,
        md5(coalesce(string_agg(attachment, ' ' order by l.oid), '')) as attachments,
        coalesce(
            sum(greatest(l.reltuples, pg_stat_get_live_tuples(l.oid), 0)) filter (where is_leaf),
            0)::int8 as estimated_rows,
        coalesce(
            json_agg(json_build_object(
                'oid', l.oid::int8,
                'name', json_build_object('schema', ln.nspname, 'name', l.relname),
                'parent', parent::int8
            ) order by depth, l.oid) filter (where l.relkind = 'p'),
            '[]') as branches,
        coalesce(
            json_agg(json_build_object(
                'oid', l.oid::int8,
                'name', json_build_object('schema', ln.nspname, 'name', l.relname),
                'parent', parent::int8,
                'index_count', indexes.count,
                'invalid_indexes', indexes.invalid,
                'identity_version', indexes.identity_version,
                'file', l.relfilenode::int8,
                'logged', l.relkind = 'r' and l.relpersistence = 'p',
                'full_identity', l.relreplident = 'f',
                'identity', identity.columns
            ) order by l.oid) filter (where is_leaf),
            '[]') as leaves
    from parts
    join pg_class l on l.oid = parts.oid
    cross join lateral (select l.relkind in ('r', 'f') as is_leaf) kind
    join pg_namespace ln on ln.oid = l.relnamespace

    -- The columns of the index that serves as the replica identity. An index that is invalid or
    -- deferrable cannot serve.
    cross join lateral (
        select array(
            select attname
            from pg_index i
            cross join unnest(i.indkey) with ordinality k (number, position)
            join pg_attribute on attrelid = l.oid and attnum = k.number
            where i.indrelid = l.oid and i.indisvalid and i.indimmediate
                and k.position <= i.indnkeyatts
                and case l.relreplident
                    when 'd' then i.indisprimary
                    when 'i' then i.indisreplident
                    else false end
            order by k.position) as columns
    ) identity

    cross join lateral (
        select
            count(*),
            coalesce(
                array_agg((select relname from pg_class where oid = indexrelid))
                    filter (where not indisvalid),
                '{}') as invalid,
            coalesce(
                max(concat_ws(' ', indexrelid, i.xmin)) filter (where case l.relreplident
                    when 'd' then indisprimary
                    when 'i' then indisreplident end),
                '') as identity_version
        from pg_index i
        where indrelid = l.oid
    ) indexes
) stored
where c.oid = any($1::oid[])

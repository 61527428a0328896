-- Gives one definitions::Definition for each object in $1 and $2, and for every object that those
-- objects rest on. An object is the OID of a catalog, from $1, with the OID of a row, from $2.
with recursive used (class, object) as (
    select * from unnest($1::oid[], $2::oid[])
    union
    select next.* from used, lateral (
        -- The dependencies that PostgreSQL has recorded.
        select refclassid, refobjid
        from pg_depend
        where classid = class and objid = object and refclassid = any(
            '{pg_proc, pg_type, pg_operator, pg_collation, pg_ts_config, pg_ts_dict}'::regclass[])

        union all
        -- The types of a composite's attributes.
        select 'pg_type'::regclass, atttypid
        from pg_type t join pg_attribute on attrelid = t.typrelid and attnum > 0
        where class = 'pg_type'::regclass and t.oid = object

        union all
        -- The labels of an enum.
        select 'pg_enum'::regclass, oid
        from pg_enum
        where class = 'pg_type'::regclass and enumtypid = object

        union all
        -- The functions that cast a type to json or to text.
        select 'pg_proc'::regclass, castfunc
        from pg_cast
        where class = 'pg_type'::regclass and castsource = object
            and casttarget = any('{json, text}'::regtype[])

        union all
        -- A value of the type regconfig can name any text search configuration.
        select 'pg_ts_config'::regclass, oid
        from pg_ts_config
        where class = 'pg_type'::regclass and object = 'regconfig'::regtype

        union all
        -- PostgreSQL does not record what the text of a function names, so every word in that
        -- text is taken for a possible name.
        select named.*
        from pg_proc f, lateral (
            select distinct coalesce(quoted[1], lower(quoted[2]))::name as word
            from regexp_matches(f.prosrc, '"([^"]+)"|(\w+)', 'g') quoted
        ) words, lateral (
            select 'pg_proc'::regclass, oid from pg_proc where proname = word
            union all
            select 'pg_type'::regclass, oid from pg_type
            where typname = word and typtype in ('d', 'e')
            union all
            select 'pg_collation'::regclass, oid from pg_collation where collname = word
            union all
            select 'pg_ts_config'::regclass, oid from pg_ts_config where cfgname = word
            union all
            select 'pg_ts_dict'::regclass, oid from pg_ts_dict where dictname = word
        ) named
        where class = 'pg_proc'::regclass and f.oid = object
            and f.prolang not in (select oid from pg_language where lanname in ('c', 'internal'))
    ) next (class, object)
    -- An object with a lower OID is built in, and cannot be changed.
    where next.object >= 12000)

select json_build_object(
    'oid', object::int8,
    'label', label,
    'name', case when label is null then (
        select concat_ws(' ', type, identity) from pg_identify_object(class, object, 0)) end,
    'version', version,
    'grants', grants,
    -- The tables that a function reads: those that PostgreSQL has recorded for it, and those that
    -- its text names after FROM or JOIN.
    'reads', array(
        select distinct relname::text
        from pg_proc f, pg_class c
        where class = 'pg_proc'::regclass and f.oid = object
            and c.relkind in ('r', 'p', 'v', 'm', 'f') and c.oid >= 12000
            and c.oid = any(
                array(
                    select refobjid from pg_depend
                    where classid = class and objid = object and refclassid = 'pg_class'::regclass)
                || array(
                    select named.oid
                    from regexp_matches(
                        f.prosrc,
                        '\m(?:from|join)\s+(?:(?:"[^"]+"|\w+)\.)?(?:"([^"]+)"|(\w+))',
                        'gi') quoted
                    join pg_class named on named.relname = coalesce(quoted[1], lower(quoted[2]))::name))
        order by 1))
-- The version of an object is the `xmin` of its rows in the catalog, which every write changes.
from used, lateral (
    select null::text, xmin::text, proacl::text
    from pg_proc where class = 'pg_proc'::regclass and oid = object
    union all
    select
        null,
        concat(xmin, array(
            select xmin from pg_attribute where attrelid = typrelid order by attnum)),
        typacl::text
    from pg_type where class = 'pg_type'::regclass and oid = object
    union all
    select enumlabel::text, xmin::text, null
    from pg_enum where class = 'pg_enum'::regclass and oid = object
    union all
    select null, xmin::text, null
    from pg_operator where class = 'pg_operator'::regclass and oid = object
    union all
    select null, xmin::text, null
    from pg_collation where class = 'pg_collation'::regclass and oid = object
    union all
    select null, xmin::text, null
    from pg_ts_dict where class = 'pg_ts_dict'::regclass and oid = object
    union all
    select
        null,
        concat(xmin, array(
            select xmin from pg_ts_config_map
            where mapcfg = object
            order by maptokentype, mapseqno)),
        null
    from pg_ts_config where class = 'pg_ts_config'::regclass and oid = object
) found (label, version, grants)
order by class, object

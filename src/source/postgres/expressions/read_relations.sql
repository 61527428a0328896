-- Gives one read_relations::Described for each OID in $1.
select json_build_object(
    'oid', c.oid::int8,
    'is_visible', pg_table_is_visible(c.oid),
    'is_system', c.relnamespace = any('{pg_catalog, information_schema}'::regnamespace[]),
    'definition', ({view_definition}),
    'view', case when c.relkind = 'v' then (
        select json_build_object(
            'tree', r.ev_action::text,
            'printed', pg_get_viewdef(c.oid),
            'objects', array(
                select json_build_array(refclassid::int8, refobjid::int8) from pg_depend
                where classid = 'pg_rewrite'::regclass and objid = r.oid
                  and refclassid <> 'pg_class'::regclass),
            'columns', array(
                select json_build_array(refobjid::int8, refobjsubid) from pg_depend
                where classid = 'pg_rewrite'::regclass and objid = r.oid
                  and refclassid = 'pg_class'::regclass),
            -- A view reads its tables as its owner, unless it has the option security_invoker.
            'owner', o.rolname,
            'tables_hidden_from_owner', array(
                select distinct t.oid::regclass::text
                from pg_depend join pg_class t on t.oid = refobjid and t.relrowsecurity
                where classid = 'pg_rewrite'::regclass and objid = r.oid
                  and refclassid = 'pg_class'::regclass
                  and c.relpersistence <> 't' and not o.rolsuper and not o.rolbypassrls
                  and (t.relforcerowsecurity or not pg_has_role(o.oid, t.relowner, 'usage'))
                  and not exists (
                      select from pg_options_to_table(c.reloptions)
                      where case when option_name = 'security_invoker' then option_value::bool end)))
        from pg_rewrite r, pg_roles o
        where r.ev_class = c.oid and r.ev_type = '1' and o.oid = c.relowner) end)
from pg_class c
where c.oid = any($1::oid[])

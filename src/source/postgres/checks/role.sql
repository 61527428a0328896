-- Gives one script::Role for the name in $1, whether or not a role of that name exists.
-- $2 has the names of the functions that a pipeline calls.
select json_build_object(
    'name', name,
    'exists', r.oid is not null,
    'can_replicate', coalesce(
        rolsuper or rolreplication or pg_has_role(r.oid, rds, 'member'), false),
    'bypasses_row_security', coalesce(rolsuper or rolbypassrls, false),
    'provider', {provider},
    'usable_schemas', array(
        select nspname from pg_namespace n where has_schema_privilege(r.oid, n.oid, 'usage')),
    -- A role that is still to be created will have the rights of PUBLIC.
    'denied_functions', array(
        select p.oid::regprocedure::text
        from pg_proc p
        where pronamespace = 'pg_catalog'::regnamespace
            and proname = any($2::text[]::name[])
            and not has_function_privilege(coalesce(rolname, 'public'), p.oid, 'execute')
        order by 1))
from (select $1::text as name, to_regrole('rds_replication')::oid as rds) given
left join pg_roles r on rolname = name

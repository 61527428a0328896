-- Gives one types::BaseType for the type `a.atttypid` with the modifier `a.atttypmod`.
-- Each step of `chain` unwraps one domain or array, so the deepest step is the base type.
with recursive chain (oid, is_array, depth, modifier) as (
    select a.atttypid, false, 0, a.atttypmod
    union all
    select
        case when t.typtype = 'd' then t.typbasetype else t.typelem end,
        is_array or t.typtype <> 'd',
        depth + 1,
        greatest(modifier, t.typtypmod)
    from chain join pg_type t using (oid)
    where t.typtype = 'd' or (t.typcategory = 'A' and t.typelem <> 0))
select json_build_object(
    'schema', tn.nspname,
    'name', t.typname,
    'class', t.typtype::text,
    'array', is_array,
    'modifier', modifier,
    -- The OIDs of what is created after the server was set up begin at 16384.
    'extension', case when t.oid >= 16384 then (
        select extname
        from pg_depend join pg_extension e on e.oid = refobjid
        where classid = 'pg_type'::regclass and objid = t.oid and deptype = 'e') end,
    'json_cast', exists (
        select from pg_cast where castsource = t.oid and casttarget = 'json'::regtype))
from chain
join pg_type t using (oid)
join pg_namespace tn on tn.oid = t.typnamespace
order by depth desc
limit 1

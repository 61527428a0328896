-- Gives one publication::Publication, if there is a publication with the name in $1.
-- A column that PostgreSQL 14 lacks is read through `to_jsonb`, which gives null for it.
select json_build_object(
    'oid', p.oid::int8,
    'all_operations', pubinsert and pubupdate and pubdelete and pubtruncate,
    'via_root', pubviaroot,
    'sends_updates', pubupdate or pubdelete,
    'sends_generated', coalesce(to_jsonb(p) ->> 'pubgencols' = 's', false),
    'tables', array(
        select json_build_object(
            'name', json_build_object('schema', schemaname, 'name', tablename),
            'stamp', concat_ws('/', p.oid, p.xmin, r.oid),
            'schema_stamp', (
                select max(objid)::text
                from pg_depend whole join pg_depend part using (classid, objid)
                where classid = to_regclass('pg_catalog.pg_publication_namespace')
                    and whole.refclassid = 'pg_publication'::regclass and whole.refobjid = p.oid
                    and part.refclassid = 'pg_namespace'::regclass and part.refobjid = n.oid),
            'filtered', to_jsonb(t) ->> 'rowfilter' is not null,
            'columns', case
                when to_jsonb(r) ->> 'prattrs' is not null then to_jsonb(t) -> 'attnames' end)
        from pg_publication_tables t
        join pg_namespace n on n.nspname = schemaname
        join pg_class c on c.relnamespace = n.oid and c.relname = tablename
        left join pg_publication_rel r on r.prpubid = p.oid and r.prrelid = c.oid
        where t.pubname = p.pubname))
from pg_publication p
where pubname = $1::text

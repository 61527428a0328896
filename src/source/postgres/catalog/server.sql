-- Gives one server::Server. $1 has the names of the functions that a pipeline calls.
select json_build_object(
    'provider', {provider},
    'version', current_setting('server_version_num')::int,
    'role', current_user,
    'database', current_database(),
    'started', concat(pg_postmaster_start_time(), (select stats_reset from pg_stat_archiver)),
    'boot', pg_postmaster_start_time()::text,
    'can_create', has_database_privilege(current_database(), 'create'),
    'keeps_unlimited_wal', coalesce(current_setting('max_slot_wal_keep_size', true), '-1') = '-1',
    'locks_per_transaction', current_setting('max_locks_per_transaction')::int8,
    'locks', current_setting('max_locks_per_transaction')::int8 * (
        current_setting('max_connections')::int
        + current_setting('max_prepared_transactions')::int),
    'wal_level', current_setting('wal_level'),
    'encoding', current_setting('server_encoding'),
    'in_recovery', pg_is_in_recovery(),
    'denied_functions', array(
        select oid::regprocedure::text
        from pg_proc
        where pronamespace = 'pg_catalog'::regnamespace
            and proname = any($1::text[]::name[])
            and not has_function_privilege(oid, 'execute')
            and 'bytea'::regtype <> all(proargtypes)
        order by 1),
    'can_replicate', (
        select bool_or(case
            when rolname = current_user then rolsuper or rolreplication
            else rolname = 'rds_replication' and pg_has_role(oid, 'member') end)
        from pg_roles))

-- It has no key, so that two roles who define their first models never wait for each other.
CREATE TABLE managed_internal.roles (
    name name NOT NULL,                 -- as the definitions have it
    role regrole NOT NULL
);
ALTER TABLE managed_internal.roles REPLICA IDENTITY FULL;
COMMENT ON TABLE managed_internal.roles IS 'Which role each name in the definitions stood for, should it be renamed.';

-- A dump needs only the renames that the definitions have yet to follow.
SELECT pg_catalog.pg_extension_config_dump('managed_internal.roles',
    'WHERE role::pg_catalog.oid IN (SELECT oid FROM pg_catalog.pg_roles WHERE rolname <> name)');

CREATE TABLE managed_internal.authors (
    model  text PRIMARY KEY,
    author oid NOT NULL
);
COMMENT ON TABLE managed_internal.authors IS 'Who gave each model its name and its role.';

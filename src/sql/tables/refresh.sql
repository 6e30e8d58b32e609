CREATE TYPE managed.refresh_result AS (
    model           text,
    action          text,
    rows_inserted   bigint,
    rows_deleted    bigint,
    data_timestamp  timestamptz,
    duration        interval
);

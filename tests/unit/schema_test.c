/* Migrations, on a made-up series of formats. */
#include "store/schema.h"

#include <glib/gstdio.h>
#include <string.h>

#include "store/sql.h"
#include "testing.h"

static const char *const steps[] = {
    "CREATE TABLE t (n); INSERT INTO t VALUES (1);",
    "UPDATE t SET n = n + 10;",
    "UPDATE t SET n = n + 100;",
    "UPDATE t SET n = n + 1000; UPDATE no_such_table SET n = 0;",
};

/* What the table holds once the database is at this version, or -1. */
static int64_t open_at(const char *path, int64_t version, bool *created, struct failure *failure)
{
    int64_t number = -1;
    *created = false;
    struct store *store =
        schema_open(path, &(struct migrations){steps, 1, version}, created, failure);
    if (store)
        sql_run(store, SQL_PLAIN("SELECT n FROM t"), sql_read_number, &number, failure);
    store_close(store);
    return number;
}

TEST(each_step_runs_once_and_a_failed_upgrade_leaves_no_trace)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "test.db", NULL);
    struct failure failure;
    bool created = false;
    assert_int_equal(open_at(path, 1, &created, &failure), 1);
    assert_true(created);
    assert_int_equal(open_at(path, 4, &created, &failure), -1);
    assert_int_equal(open_at(path, 1, &created, &failure), 1);
    assert_int_equal(open_at(path, 3, &created, &failure), 111);
    assert_false(created);
    assert_int_equal(open_at(path, 2, &created, &failure), -1);
    assert_non_null(strstr(failure.message, "newer version"));
    assert_int_equal(open_at(path, 3, &created, &failure), 111);
    assert_int_equal(g_remove(path) | g_rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_step_runs_once_and_a_failed_upgrade_leaves_no_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

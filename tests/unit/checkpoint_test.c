/* No writer can reset SQLite's write-ahead log while a checkpoint is under way. */
#include <glib/gstdio.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/sql.h"
#include "testing.h"

static struct {
    ino_t file;
    sqlite3 *rival;
    int pages_copied, locks_got;
} watch;

/* Only a checkpoint writes to the database's own file. */
static ssize_t write_watched(int fd, const void *data, size_t size, off_t offset)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_ino == watch.file) {
        watch.pages_copied++;
        watch.locks_got +=
            sqlite3_exec(watch.rival, "BEGIN IMMEDIATE; ROLLBACK", NULL, NULL, NULL) != SQLITE_BUSY;
    }
    return pwrite(fd, data, size, offset);
}

static void write_a_megabyte(struct store *store)
{
    struct failure failure;
    assert_true(store_begin(store, true, &failure));
    assert_true(sql_run_script(
        store, "CREATE TABLE IF NOT EXISTS t (b); INSERT INTO t VALUES (zeroblob(1000000))",
        &failure));
    assert_true(store_commit(store, &failure));
}

TEST(writers_are_kept_out_of_a_checkpoint_and_the_log_stays_short)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "test.db", NULL);
    g_autofree char *log = g_strconcat(path, "-wal", NULL);
    struct failure failure;
    struct stat status;
    struct store *store = store_open(path, &(bool){false}, &failure);
    assert_non_null(store);
    assert_int_equal(sqlite3_open(path, &watch.rival), SQLITE_OK);
    assert_int_equal(stat(path, &status), 0);
    watch.file = status.st_ino;
    sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    system->xSetSystemCall(system, "pwrite", (sqlite3_syscall_ptr)write_watched);
    system->xSetSystemCall(system, "pwrite64", (sqlite3_syscall_ptr)write_watched);
    for (int i = 0; i < 12; i++)
        write_a_megabyte(store);
    system->xSetSystemCall(system, NULL, NULL);
    assert_true(watch.pages_copied > 2000);
    assert_int_equal(watch.locks_got, 0);
    assert_int_equal(stat(log, &status), 0);
    assert_true(status.st_size < 6000000);
    sqlite3_close(watch.rival);
    store_close(store);
    assert_int_equal(g_remove(path) | g_rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writers_are_kept_out_of_a_checkpoint_and_the_log_stays_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

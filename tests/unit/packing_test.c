/* Packed tables: their stored form, that they come back as they were, and damaged ones. */
#include "store/packing.h"

#include "testing.h"

enum {
    MOST_COLUMNS = 5,
    ROUNDS = 3000,
};

static GArray *table_of(guint columns)
{
    return g_array_new(FALSE, FALSE, columns * (guint)sizeof(int64_t));
}

static int64_t draw(GRand *random)
{
    const int64_t extremes[] = {INT64_MIN, INT64_MAX, 0, -1};
    uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
    int shift = g_rand_int_range(random, -4, 64);
    return shift < 0 ? extremes[-shift - 1] : (int64_t)(bits >> shift);
}

TEST(comes_back_as_it_was)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (guint round = 0; round < ROUNDS; round++) {
        guint columns = 1 + round % MOST_COLUMNS;
        g_autoptr(GArray) table = g_array_set_size(table_of(columns), round % 7);
        for (guint i = 0; i < table->len * columns; i++)
            g_array_index(table, int64_t, i) = draw(random);
        struct sql_value packed = table_pack(table);
        g_autofree const uint8_t *blob = packed.blob;
        g_autoptr(GArray) back = table_of(columns);
        assert_true(table_unpack(back, blob, packed.size));
        assert_int_equal(back->len, table->len);
        for (guint i = 0; i < table->len * columns; i++)
            assert_int_equal(g_array_index(back, int64_t, i), g_array_index(table, int64_t, i));
    }
}

TEST(stores_each_number_as_a_step_from_the_row_above)
{
    const int64_t rows[][2] = {{1, 300}, {0, 300}};
    const uint8_t expected[] = {2, 2, 0xd8, 0x04, 1, 0};
    g_autoptr(GArray) table = g_array_append_vals(table_of(2), rows, 2);
    struct sql_value packed = table_pack(table);
    g_autofree const uint8_t *blob = packed.blob;
    assert_int_equal(packed.size, sizeof expected);
    assert_memory_equal(blob, expected, sizeof expected);
    assert_null(table_pack(NULL).blob);
}

/* Each blob is on the heap, where a read past its end is caught. */
TEST(takes_only_whole_rows_of_its_own_width)
{
    const uint8_t bytes[] = {0, 1, 2, 0x7f, 0x80, 0xff};
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (size_t round = 0; round < ROUNDS; round++) {
        size_t size = 1 + round % 16;
        g_autofree uint8_t *blob = g_malloc(size);
        size_t numbers = 0;
        for (size_t i = 0; i < size; i++) {
            blob[i] = bytes[g_rand_int_range(random, 0, G_N_ELEMENTS(bytes))];
            numbers += i > 0 && blob[i] < 0x80;
        }
        bool sound = blob[0] == 2 && blob[size - 1] < 0x80 && numbers % 2 == 0;
        g_autoptr(GArray) table = table_of(2);
        assert_int_equal(table_unpack(table, blob, size), sound);
        assert_int_equal(table->len, sound ? numbers / 2 : 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(comes_back_as_it_was),
        cmocka_unit_test(stores_each_number_as_a_step_from_the_row_above),
        cmocka_unit_test(takes_only_whole_rows_of_its_own_width),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

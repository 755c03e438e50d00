/* Hostlists, both ways. A bad one has a part of its message. */
#include <string.h>

#include "base/bounds.h"
#include "base/hostlist.h"
#include "testing.h"

#define SIXTY "abcdefghijabcdefghijabcdefghijabcdefghijabcdefghijabcdefghij"

static char *joined(GPtrArray *names)
{
    g_ptr_array_add(names, NULL);
    return g_strjoinv(" ", (char **)names->pdata);
}

TEST(expanding)
{
    static const char *const rows[][2] = {
        {"pc677", "pc677"},
        {"n[08-11]", "n08 n09 n10 n11"},
        {"n[9-10,007]", "n9 n10 n007"},
        {"r[1-2]n[0-1].ib", "r1n0.ib r1n1.ib r2n0.ib r2n1.ib"},
        {"node-1[01-02]", "node-101 node-102"},
        {" b, a\tb ,3d_[1]\n", "b a b 3d_1"},
        {SIXTY "[999]", SIXTY "999"},
        {SIXTY "[999-1000]", "!63 bytes"},
        {"", "!empty"},
        {"a,,b", "!empty"},
        {"a,", "!empty"},
        {"n[]", "!numbers"},
        {"n[1-]", "!numbers"},
        {"n[a-c]", "!numbers"},
        {"n[1-99999999999999999999]", "!18 digits"},
        {"n[5-3]", "!reversed"},
        {"n[1-3", "!never closed"},
        {"n1-3]", "!has no '['"},
        {"n[1[2]]", "!nested"},
        {"n*", "!ASCII"},
        {"n\xc3\xa9", "!ASCII"},
        {"n[0-1000000]", "!limit"},
        {"n[1-1000000],m", "!limit"},
        {"[1-999999999999999999][1-999999999999999999][1-999999999999999999]", "!limit"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct failure failure;
        g_autoptr(GPtrArray) names = hostlist_expand(rows[i][0], &failure);
        g_autofree char *result = names ? joined(names) : g_strdup(failure.message);
        if (names ? strcmp(result, rows[i][1]) != 0
                  : rows[i][1][0] != '!' || !strstr(result, rows[i][1] + 1))
            fail_msg("%s gave %s, not %s", rows[i][0], result, rows[i][1]);
    }
}

TEST(the_longest_list)
{
    struct failure failure;
    g_autoptr(GPtrArray) names = hostlist_expand("n[000-999][000-999]", &failure);
    assert_int_equal(names->len, MAX_NAMED_NODES);
    g_autofree char *text = hostlist_compress((const char *const *)names->pdata, names->len);
    assert_string_equal(text, "n[000000-999999]");
}

TEST(compressing)
{
    static const char *const rows[][2] = {
        {"", ""},
        {"pc677", "pc677"},
        {"n1 n3", "n[1,3]"},
        {"dmc1 dmc2 dmc5 dmc6", "dmc[1-2,5-6]"},
        {"n08 n09 n10 n11", "n[08-11]"},
        {"n9 n10", "n[9-10]"},
        {"n9 n010 n011", "n[9,010-011]"},
        {"n2 n1 n1", "n[2,1,1]"},
        {"n n n1 m2 r1n1 r1n2 r2n1", "n,n,n1,m2,r1n[1-2],r2n1"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_auto(GStrv) names = g_strsplit(rows[i][0], " ", -1);
        g_autofree char *text = hostlist_compress((const char *const *)names, g_strv_length(names));
        assert_string_equal(text, rows[i][1]);
    }
}

TEST(any_names_read_back)
{
    static const char *const prefixes[] = {"n", "n", "n", "", "a-", "x99999999999999999"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
        for (int number = 95 * (round % 2); names->len < 20;) {
            number += g_rand_int_range(random, 0, 3);
            g_ptr_array_add(names, g_strdup_printf("%s%0*d", prefixes[g_rand_int(random) % 6],
                                                   g_rand_int_range(random, 1, 4), number));
        }
        struct failure failure;
        g_autofree char *text = hostlist_compress((const char *const *)names->pdata, names->len);
        g_autoptr(GPtrArray) back = hostlist_expand(text, &failure);
        g_autofree char *expected = joined(names);
        g_autofree char *result = joined(back);
        assert_string_equal(result, expected);
    }
}

TEST(ordering)
{
    static const char *const sorted[] = {
        "9",    "a",     "n",     "n0",  "n00",  "n01",
        "n1",   "n1a",   "n2",    "n10", "n10a", "n99999999999999999999",
        "r2n9", "r2n10", "r10n1",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(sorted); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(sorted); j++) {
            int order = hostlist_compare(sorted[i], sorted[j]);
            if ((order < 0) != (i < j) || (order > 0) != (i > j))
                fail_msg("%s against %s gave %d", sorted[i], sorted[j], order);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expanding),   cmocka_unit_test(the_longest_list),
        cmocka_unit_test(compressing), cmocka_unit_test(any_names_read_back),
        cmocka_unit_test(ordering),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

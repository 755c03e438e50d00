/* Importing a sheet of pools, or an inventory whose rows of like machines make pools together. */
#include <stdlib.h>
#include <string.h>

#include "api/handlers.h"
#include "api/import/cells.h"
#include "api/render/reply.h"
#include "base/hostlist.h"
#include "base/size.h"

enum {
    MOST_POOLS = 10000
};

enum pool_column {
    POOL_POOL,
    POOL_NODES,
    POOL_HOSTS,
    POOL_NAME, /* of a pool or, with no other column for nodes, of a machine */
    POOL_MODEL,
    POOL_GPU_MODEL,
    POOL_ADVISORY,
    POOL_UNTIL_RELEASED,
    POOL_GIGABYTES,
    POOL_MEGABYTES,
    POOL_MILLICORES,
};

/* A column's first heading is the name of its field, where it has one. */
static const struct column columns[] = {
    [POOL_POOL] = {{"pool", "type", "nodetype", "hardwaretype"}},
    [POOL_NODES] = {{"nodes", "nodecount", "numnodes", "count"}},
    [POOL_HOSTS] = {{"hosts", "hostlist", "nodelist", "nodenames", "host", "hostname", "node",
                     "nodename", "machine", "server", "sn"}},
    [POOL_NAME] = {{"name"}},
    [POOL_MODEL] = {{"model"}},
    [POOL_GPU_MODEL] = {{"gpu_model", "gpu_type"}},
    [POOL_ADVISORY] = {{"advisory"}},
    [POOL_UNTIL_RELEASED] = {{"until_released"}},
    [POOL_GIGABYTES] = {{"memory_gb", "memorygib", "ramgb", "ramgib", "memgb"}},
    [POOL_MEGABYTES] = {{"memory_mib", "memorymb", "rammb", "memmb"}},
    [POOL_MILLICORES] = {{"cpu_milli"}},
    {{"cores", "corespernode", "cpus", "cpuspernode", "cpucores"}},
    {{"memory", "memorypernode", "ram"}},
    {{"gpus", "gpuspernode", "gpu", "gpucount", "numgpus"}},
};

/* The rows that make one pool. */
struct pool_rows {
    int line;        /* of the first */
    json_t *request; /* its `pool` is the name that it would like */
    struct args args;
    bool is_named;    /* by a cell of its own */
    GPtrArray *nodes; /* their names; empty if it has only a count */
};

struct pool_sheet {
    struct sheet table;
    struct import *import;
    GPtrArray *pools;
    GHashTable *by_settings; /* those whose nodes have names */
    GHashTable *all_nodes;   /* the site's and the sheet's */
    int64_t nodes, nodes_since_total;
    bool told_of_model;
};

static void pool_rows_free(void *data)
{
    struct pool_rows *rows = data;
    json_decref(rows->request);
    g_ptr_array_unref(rows->nodes);
    g_free(rows);
}

typedef struct pool_rows pool_rows_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pool_rows_t, pool_rows_free)

/* A pool may really be named so. An exported one has its settings, and a total adds up. */
static bool is_total(struct pool_sheet *sheet, const char *const *cells, int line)
{
    struct failure ignored;
    int64_t nodes = 0;
    bool says_so = cells[POOL_HOSTS] ? !cells[POOL_POOL] && cell_says_total(cells[POOL_HOSTS])
                                     : cell_says_total(cells[POOL_POOL]);
    if (!says_so || cells[POOL_ADVISORY])
        return false;
    bool adds_up =
        !cells[POOL_NODES] || (count_parse(cells[POOL_NODES], &nodes, &ignored) &&
                               (nodes == sheet->nodes || nodes == sheet->nodes_since_total));
    import_warn(sheet->import, line,
                adds_up
                    ? "it looks like a row of totals, and is left out"
                    : "its nodes are not the total of the rows above, so it is taken for a pool");
    sheet->nodes_since_total *= !adds_up;
    return adds_up;
}

/* Nearly any text is a hostlist, so a stray "n/a" or "about 20" would become the names of nodes. */
static bool check_nodes(struct call *call, const struct args *args, const char *hosts)
{
    if (!args->nodes.given)
        return hosts ||
               invalid(call->failure, "nodes is missing: how many there are, or their names");
    return args->nodes.value >= 0 ||
           g_regex_match_simple("\\[|^[[:alpha:]]\\S*[0-9]$", args->nodes.text, 0, 0) ||
           invalid(call->failure,
                   "nodes: %s is not a count; names of nodes can go in a column 'hosts'",
                   quote(args->nodes.text).text);
}

static bool put_memory(const struct sheet *table, json_t *request, const char *cell,
                       const char *unit, struct failure *failure)
{
    if (!cell)
        return true;
    if (!cell_check_mark(table, cell, failure))
        return failed_in(failure, "memory");
    struct short_text amount = cell_number(cell);
    int64_t millionths = 0;
    if (!strchr(cell, '%') && decimal_parse(cell, &millionths, &(struct failure){0}))
        amount = decimal_text(millionths);
    bool is_bare = strspn(amount.text, G_CSET_DIGITS ".,") == strlen(amount.text);
    put(request, "memory", json_sprintf("%s%s", is_bare ? amount.text : cell, is_bare ? unit : ""));
    return true;
}

/* What the columns with a unit in their heading give. */
static bool put_amounts(const struct sheet *table, json_t *request, const char *const *cells,
                        struct failure *failure)
{
    int64_t millicores = 0;
    if (!put_memory(table, request, cells[POOL_GIGABYTES], "G", failure) ||
        !put_memory(table, request, cells[POOL_MEGABYTES], "M", failure))
        return false;
    if (!cells[POOL_MILLICORES])
        return true;
    if (!count_parse(cells[POOL_MILLICORES], &millicores, failure))
        return failed_in(failure, "cpu_milli");
    put_number(request, "cores", millicores / 1000);
    return true;
}

/* Machines without a type are called after their model, or else after the first of them. */
static void put_pool_name(json_t *request, const char *const *cells)
{
    g_autofree char *first = g_strndup(cells[POOL_HOSTS], strcspn(cells[POOL_HOSTS], "[, "));
    g_autofree char *name = cells[POOL_MODEL] ? g_strdelimit(g_strdup(cells[POOL_MODEL]), "/ ", '-')
                                              : hostlist_stem(first);
    put_text(request, "pool", name);
}

/* In a sheet with no column for the GPUs' model, the model of a machine with GPUs is that. */
static bool note_model(struct pool_sheet *sheet, const char *const *cells, struct pool_rows *rows)
{
    struct call *call = sheet->import->call;
    if (sheet->table.has[POOL_GPU_MODEL] || !cells[POOL_MODEL] || rows->args.gpus.value == 0)
        return true;
    if (!sheet->told_of_model)
        import_warn(
            sheet->import, sheet->table.header_line,
            "the model is taken for that of the GPUs; if it is not, add a column gpu_model");
    sheet->told_of_model = true;
    put_text(rows->request, "gpu_model", cells[POOL_MODEL]);
    return fields_read(operation_find("pool.set")->fields, rows->request, &call->moment,
                       &rows->args, call->failure);
}

/* The fields are those of `pool.set`, since a pool may have been emptied, and a node's shape. */
static bool read_pool(struct pool_sheet *sheet, const char *const *cells, struct pool_rows *rows)
{
    struct call *call = sheet->import->call;
    struct args *args = &rows->args;
    const char *hosts = cells[POOL_HOSTS];
    rows->is_named = cells[POOL_POOL] != NULL;
    if (!rows->is_named && !hosts)
        return invalid(call->failure, "pool is missing");
    if (!rows->is_named)
        put_pool_name(rows->request, cells);
    if (!put_amounts(&sheet->table, rows->request, cells, call->failure) ||
        !cells_read(call, &sheet->table, cells, operation_find("pool.set")->fields, rows->request,
                    args) ||
        !cells_read(call, &sheet->table, cells, slot_fields, rows->request, args) ||
        !check_nodes(call, args, hosts))
        return false;
    if (!note_model(sheet, cells, rows))
        return false;
    if (!hosts && args->nodes.value >= 0)
        return true;
    GPtrArray *names = hostlist_expand(hosts ? hosts : args->nodes.text, call->failure);
    if (!names)
        return failed_in(call->failure, hosts ? "hosts" : "nodes");
    g_ptr_array_unref(rows->nodes);
    rows->nodes = names;
    return !hosts || !args->nodes.given || args->nodes.value == names->len ||
           invalid(call->failure, "nodes is %s, but hosts names %u", quote(args->nodes.text).text,
                   names->len);
}

/* What rows must agree in to be one pool, however they spell it. The caller frees it. */
static char *settings_of(const struct pool_rows *rows, const char *const *cells)
{
    g_autoptr(json_t) settings = json_object();
    fields_write(operation_find("pool.add")->fields, &rows->args, settings);
    json_object_del(settings, "nodes");
    if (!rows->is_named && !cells[POOL_MODEL])
        json_object_del(settings, "pool");
    put_number(settings, "memory", rows->args.memory.value);
    put_number(settings, "gpus", rows->args.gpus.value);
    json_t *features = put_object(settings, "features");
    for (size_t i = 0; i < json_array_size(rows->args.features); i++) {
        g_autofree char *feature =
            g_ascii_strdown(json_string_value(json_array_get(rows->args.features, i)), -1);
        put_flag(features, feature, true);
    }
    char *dump = json_dumps(settings, JSON_SORT_KEYS);
    char *text = g_strdup(dump);
    free(dump);
    return text;
}

static bool note_nodes(struct pool_sheet *sheet, const GPtrArray *names)
{
    struct failure *failure = sheet->import->call->failure;
    for (guint i = 0; i < names->len; i++) {
        void *pool = NULL;
        if (g_hash_table_lookup_extended(sheet->all_nodes, names->pdata[i], NULL, &pool) && !pool)
            return invalid(failure, "the node %s is listed twice", quote(names->pdata[i]).text);
        g_hash_table_insert(sheet->all_nodes, g_strdup(names->pdata[i]), NULL);
    }
    return g_hash_table_size(sheet->all_nodes) <= MAX_NODES ||
           invalid(failure, "that is more than the limit of %d nodes", MAX_NODES);
}

static bool gather(struct pool_sheet *sheet, struct sheet_row *row)
{
    const char **cells = row->cells;
    if (is_total(sheet, cells, row->line))
        return true;
    g_autoptr(pool_rows_t) rows = g_new0(struct pool_rows, 1);
    rows->line = row->line;
    rows->request = json_object();
    rows->nodes = g_ptr_array_new();
    if (!read_pool(sheet, cells, rows) || !note_nodes(sheet, rows->nodes))
        return false;
    int64_t count = rows->nodes->len ? rows->nodes->len : rows->args.nodes.value;
    sheet->nodes += count;
    sheet->nodes_since_total += count;
    g_autofree char *settings = rows->nodes->len ? settings_of(rows, cells) : NULL;
    struct pool_rows *like = settings ? g_hash_table_lookup(sheet->by_settings, settings) : NULL;
    for (guint i = 0; like && i < rows->nodes->len; i++)
        g_ptr_array_add(like->nodes, g_strdup(rows->nodes->pdata[i]));
    if (like)
        return true;
    if (settings)
        g_hash_table_insert(sheet->by_settings, g_steal_pointer(&settings), rows);
    g_ptr_array_add(sheet->pools, g_steal_pointer(&rows));
    return sheet->pools->len <= MOST_POOLS ||
           invalid(sheet->import->call->failure,
                   "that is more than the limit of %d pools in a sheet", MOST_POOLS);
}

/* `taken` has the names that rows above have asked for. Nodes of a pool are alike, so machines of
 * one type that differ get a pool each. */
static bool add_pool(struct pool_sheet *sheet, const struct pool_rows *rows, GHashTable *taken)
{
    struct import *import = sheet->import;
    struct args args = rows->args;
    bool is_first = g_hash_table_add(taken, (char *)args.pool);
    if (!is_first && rows->nodes->len == 0)
        return invalid(import->call->failure,
                       "the pool %s is listed twice, in this or another letter case; give it one "
                       "row, or give each a name of its own",
                       quote(args.pool).text);
    struct short_text name =
        rows->nodes->len == 0 || (rows->is_named && is_first)
            ? short_text_of("%s", args.pool)
            : import_pool_name(import, args.pool, rows->nodes, sheet->all_nodes);
    if (rows->is_named && !g_str_equal(name.text, args.pool))
        import_warn(import, rows->line,
                    short_text_of("it differs from the %s above, so its kind is the pool %s",
                                  quote(args.pool).text, quote(name.text).text)
                        .text);
    g_autofree char *hosts =
        rows->nodes->len
            ? hostlist_compress((const char *const *)rows->nodes->pdata, rows->nodes->len)
            : NULL;
    g_autoptr(json_t) added = json_object();
    args.pool = name.text;
    if (hosts)
        args.nodes = (struct number){true, -1, hosts};
    if (!run_pool_add(import->call, &args, added))
        return false;
    append_text(json_object_get(import->reply, "imported"), args.pool);
    return true;
}

static void tidy_names(struct pool_sheet *sheet)
{
    bool has_nodes = sheet->table.has[POOL_NODES] || sheet->table.has[POOL_HOSTS];
    for (guint i = 0; i < sheet->table.rows->len; i++) {
        const char **cells = ((struct sheet_row *)sheet->table.rows->pdata[i])->cells;
        const char **named = &cells[has_nodes ? POOL_POOL : POOL_HOSTS];
        *named = *named ? *named : cells[POOL_NAME];
    }
    /* Every export has both columns, and its pools may really differ only in letter case. */
    if (sheet->table.has[POOL_ADVISORY] && sheet->table.has[POOL_UNTIL_RELEASED])
        return;
    column_unify_spelling(sheet->import, &sheet->table, POOL_POOL);
    column_unify_spelling(sheet->import, &sheet->table, POOL_MODEL);
    column_unify_spelling(sheet->import, &sheet->table, POOL_GPU_MODEL);
}

static bool read_and_add(struct pool_sheet *sheet, const char *text)
{
    struct failure *failure = sheet->import->call->failure;
    if (!import_sheet(sheet->import, text, &sheet->table))
        return false;
    tidy_names(sheet);
    for (guint i = 0; i < sheet->table.rows->len; i++) {
        struct sheet_row *row = sheet->table.rows->pdata[i];
        if (!gather(sheet, row))
            return failed_in(failure, "line %d", row->line);
    }
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < sheet->pools->len; i++) {
        const struct pool_rows *rows = sheet->pools->pdata[i];
        if (!add_pool(sheet, rows, taken))
            return failed_in(failure, "line %d", rows->line);
    }
    return true;
}

bool import_pools(struct import *import, const char *text)
{
    g_autoptr(GPtrArray) pools = g_ptr_array_new_with_free_func(pool_rows_free);
    g_autoptr(GHashTable) by_settings =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) all_nodes = import_node_pools(import);
    g_autoptr(GArray) all =
        columns_with_fields(columns, G_N_ELEMENTS(columns), operation_find("pool.add")->fields);
    struct pool_sheet sheet = {.table = {.columns = (struct column *)all->data, .count = all->len},
                               .import = import,
                               .pools = pools,
                               .by_settings = by_settings,
                               .all_nodes = all_nodes};
    bool ok = read_and_add(&sheet, text);
    sheet_clear(&sheet.table);
    return ok;
}

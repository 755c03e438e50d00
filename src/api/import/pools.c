/* Importing a sheet of pools. */
#include <inttypes.h>
#include <string.h>

#include "api/handlers.h"
#include "api/import/cells.h"
#include "api/render/reply.h"
#include "base/size.h"

enum pool_column {
    POOL_NAME,
    POOL_NODES,
    POOL_HOSTS,
    POOL_ADVISORY,
    POOL_GIGABYTES,
};

/* A column's first heading is the name of its field, where it has one. */
static const struct column columns[] = {
    [POOL_NAME] = {{"pool", "type", "nodetype", "hardwaretype", "name"}, COLUMN_REQUIRED},
    [POOL_NODES] = {{"nodes", "nodecount", "numnodes", "count"}, COLUMN_OPTIONAL},
    [POOL_HOSTS] = {{"hosts", "hostlist", "nodelist", "nodenames"}, COLUMN_OPTIONAL},
    [POOL_ADVISORY] = {{"advisory"}, COLUMN_OPTIONAL},
    [POOL_GIGABYTES] = {{"memorygb", "memorygib", "ramgb"}, COLUMN_OPTIONAL},
    {{"cores", "corespernode", "cpus", "cpuspernode"}, COLUMN_OPTIONAL},
    {{"memory", "memorypernode", "ram"}, COLUMN_OPTIONAL},
    {{"gpus", "gpuspernode"}, COLUMN_OPTIONAL},
    {{"headroom"}, COLUMN_OPTIONAL},
    {{"until_released", "untilreleased"}, COLUMN_OPTIONAL},
    {{"public_share", "publicshare"}, COLUMN_OPTIONAL},
    {{"approval_above", "approvalabove"}, COLUMN_OPTIONAL},
    {{"idle_after", "idleafter"}, COLUMN_OPTIONAL},
    {{"rate"}, COLUMN_OPTIONAL},
};

struct pool_sheet {
    struct sheet_reader reader;
    struct import *import;
    int64_t nodes, nodes_since_total;
};

/* A pool may really be named so. An exported one has its settings, and a total adds up. */
static bool is_total(struct pool_sheet *sheet, const char *const *cells, int line)
{
    struct failure ignored;
    int64_t nodes = 0;
    if (!cell_says_total(cells[POOL_NAME]) || cells[POOL_ADVISORY] || cells[POOL_HOSTS])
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

/* The fields are those of `pool.set`, since a pool may have been emptied, and a node's shape. */
static bool read_pool(struct pool_sheet *sheet, const char *const *cells, json_t *row,
                      struct args *args)
{
    struct call *call = sheet->import->call;
    const char *gigabytes = cells[POOL_GIGABYTES];
    if (gigabytes)
        put(row, "memory", json_sprintf("%s%s", gigabytes, strpbrk(gigabytes, "MGT") ? "" : "G"));
    return cells_read(call, &sheet->reader, cells, operation_find("pool.set")->fields, row, args) &&
           cells_read(call, &sheet->reader, cells, slot_fields, row, args) &&
           check_nodes(call, args, cells[POOL_HOSTS]);
}

static bool add_pool(const char *const *cells, int line, void *context, struct failure *failure)
{
    struct pool_sheet *sheet = context;
    g_autoptr(json_t) row = json_object();
    g_autoptr(json_t) added = json_object();
    struct args args = {0};
    if (is_total(sheet, cells, line))
        return true;
    if (!read_pool(sheet, cells, row, &args))
        return false;
    struct number stated = args.nodes;
    if (cells[POOL_HOSTS])
        args.nodes = (struct number){true, -1, cells[POOL_HOSTS]};
    if (!run_pool_add(sheet->import->call, &args, added))
        return false;
    int64_t nodes = json_integer_value(json_object_get(added, "nodes"));
    sheet->nodes += nodes;
    sheet->nodes_since_total += nodes;
    append_text(json_object_get(sheet->import->reply, "imported"), args.pool);
    return !cells[POOL_HOSTS] || !stated.given || stated.value == nodes ||
           invalid(failure, "nodes is %s, but hosts names %" PRId64, quote(stated.text).text,
                   nodes);
}

bool import_pools(struct import *import, const char *text)
{
    struct pool_sheet sheet = {
        {columns, G_N_ELEMENTS(columns), add_pool, .context = &sheet}, import, 0, 0};
    return import_sheet(import, text, &sheet.reader);
}

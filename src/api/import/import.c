/* `import`: chooses the importer, and has the steps that they share. */
#include "api/import/import.h"

#include "api/handlers.h"
#include "api/render/reply.h"
#include "base/hostlist.h"
#include "base/instant.h"
#include "base/node_names.h"
#include "base/size.h"
#include "formats/slurm_conf.h"

bool import_request(struct import *import, const char *op, json_t *request, json_t *outcome)
{
    const struct operation *operation = operation_find(op);
    struct call *call = import->call;
    struct args args = {0};
    if (operation->for_admins && call->role != ROLE_ADMIN)
        return failed(call->failure, FAILURE_DENIED, "only an admin may use %s", op);
    call->cause.forced = false;
    return fields_read_all(operation->fields, request, &call->moment, &args, call->failure) &&
           operation->run(call, &args, outcome);
}

struct marked_holder {
    const struct calendar *calendar;
    char *name;
};

void import_keep_movable(struct import *import, const json_t *outcome, const char *pool, bool stays)
{
    const struct calendar *calendar = ledger_pool(import->call->ledger, pool)->calendar;
    const struct promise *promise = calendar_find_id(calendar, text_of(outcome, "id"));
    struct holder *holder = promise ? promise->holder : NULL;
    if (holder && stays)
        holder->unannounced_from = 0;
    if (!holder || stays || holder->unannounced_from)
        return;
    holder->unannounced_from = promise->terms.serial;
    struct marked_holder marked = {calendar, g_strdup(holder->name)};
    g_array_append_val(import->unannounced, marked);
}

static void announce(struct import *import)
{
    FOR_EACH (struct marked_holder, marked, import->unannounced) {
        struct holder *holder = (struct holder *)calendar_holder(marked->calendar, marked->name);
        if (holder)
            holder->unannounced_from = 0;
        g_free(marked->name);
    }
}

bool import_ends_too_late(const struct import *import, int64_t start, int64_t end)
{
    int64_t horizon = instant_horizon(import->call->moment.now);
    return start < horizon && end > horizon && end != NEVER;
}

struct short_text import_pool_name(const struct import *import, const char *stem,
                                   const GPtrArray *nodes, GHashTable *all_nodes)
{
    g_autofree char *name = g_strdup(stem);
    for (int number = 2;
         ledger_pool(import->call->ledger, name) || hostlist_names_another(name, nodes, all_nodes);
         number++) {
        g_free(name);
        name = hostlist_numbered_stem(stem, number, all_nodes);
    }
    return short_text_of("%s", name);
}

void import_note_refusal(struct import *import, const char *project, const char *name, int line,
                         json_t *outcome)
{
    append_id(json_object_get(import->reply, "refused"), project, name);
    json_t *refusal = append_object(json_object_get(import->reply, "refusals"));
    put_number(refusal, "line", line);
    put_text(refusal, "message", import->call->failure->message);
    json_object_update(refusal, outcome);
}

GHashTable *import_node_pools(const struct import *import)
{
    g_autoptr(GPtrArray) pools = ledger_pools(import->call->ledger);
    GHashTable *table = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < pools->len; i++) {
        const struct node_names *node_names = pool_node_names(pools->pdata[i]);
        g_autoptr(GPtrArray) names = node_names ? node_names_list(node_names) : g_ptr_array_new();
        budget_spend(ledger_budget(import->call->ledger), WORK_A_LOOKUP * (int64_t)names->len);
        for (guint j = 0; j < names->len; j++)
            g_hash_table_insert(table, g_strdup(names->pdata[j]), pools->pdata[i]);
    }
    return table;
}

void put_hostlist(json_t *request, const char *key, const GPtrArray *names)
{
    g_autofree char *hostlist = hostlist_compress((const char *const *)names->pdata, names->len);
    put_text(request, key, hostlist);
}

void put_shape_fields(json_t *request, struct shape shape)
{
    put_number(request, "cores", shape.cores);
    if (shape.mebibytes)
        put_text(request, "memory", memory_text(shape.mebibytes).text);
    if (shape.gpus)
        put_number(request, "gpus", shape.gpus);
}

bool run_import(struct call *call, const struct args *args, json_t *reply)
{
    static importer *const importers[] = {
        [IMPORT_CSV] = import_csv,
        [IMPORT_POOLS] = import_pools,
        [IMPORT_SLURM_CONF] = import_slurm_conf,
        [IMPORT_SCONTROL] = import_scontrol,
        [IMPORT_MAUI] = import_maui,
    };
    bool lists_nodes = args->format.value == IMPORT_SCONTROL && slurm_conf_is_listing(args->text);
    int64_t format = lists_nodes ? IMPORT_SLURM_CONF : args->format.value;
    bool of_pools = format == IMPORT_POOLS || format == IMPORT_SLURM_CONF;
    if (of_pools && call->role != ROLE_ADMIN)
        return failed(call->failure, FAILURE_DENIED, "only an admin may add pools");
    if (args->pool && format == IMPORT_SLURM_CONF)
        return invalid(call->failure, "pool: a slurm.conf's pools are named after their nodes");
    if (args->pool && !call_pool(call, args->pool))
        return false;
    put_list(reply, "imported");
    put_list(reply, "refused");
    put_list(reply, "refusals");
    put_list(reply, "warnings");
    g_autoptr(reading_t) reading = reading_create();
    call->imported = call->role == ROLE_ADMIN;
    g_autoptr(GArray) marked = g_array_new(FALSE, FALSE, sizeof(struct marked_holder));
    struct import import = {call, args->pool, args->skip_conflicts.value, reading, reply, marked};
    bool ok = importers[format](&import, args->text);
    announce(&import);
    if (!ok)
        return false;
    g_autoptr(GPtrArray) warnings = reading_warnings(reading);
    for (guint i = 0; i < warnings->len; i++)
        reply_warn(reply, warnings->pdata[i]);
    return true;
}

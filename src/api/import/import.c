/* `import`: chooses the importer, and has the steps that they share. */
#include "api/import/import.h"

#include "api/handlers.h"
#include "api/render/reply.h"
#include "base/hostlist.h"
#include "base/node_names.h"
#include "base/size.h"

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
    bool of_pools = args->format.value == IMPORT_POOLS || args->format.value == IMPORT_SLURM_CONF;
    if (of_pools && call->role != ROLE_ADMIN)
        return failed(call->failure, FAILURE_DENIED, "only an admin may add pools");
    if (args->pool && args->format.value == IMPORT_SLURM_CONF)
        return invalid(call->failure, "pool: a slurm.conf's pools are named after their nodes");
    if (args->pool && !call_pool(call, args->pool))
        return false;
    put_list(reply, "imported");
    put_list(reply, "refused");
    put_list(reply, "refusals");
    put_list(reply, "warnings");
    g_autoptr(reading_t) reading = reading_create();
    call->imported = call->role == ROLE_ADMIN;
    struct import import = {call, args->pool, args->skip_conflicts.value, reading, reply};
    if (!importers[args->format.value](&import, args->text))
        return false;
    g_autoptr(GPtrArray) warnings = reading_warnings(reading);
    for (guint i = 0; i < warnings->len; i++)
        reply_warn(reply, warnings->pdata[i]);
    return true;
}

/* What the files of `import` share. */
#ifndef EARMARK_API_IMPORT_IMPORT_H
#define EARMARK_API_IMPORT_IMPORT_H

#include "api/call.h"
#include "formats/reading.h"
#include "model/details.h"

struct import {
    struct call *call;
    const char *pool; /* for entries that name none */
    bool skip_conflicts;
    struct reading *reading; /* of a scheduler's file; its warnings join the reply at the end */
    json_t *reply;
    GArray *unannounced; /* the holders that import_keep_movable() has marked */
};

/* Reads a file of one format and carries it out, or fills the call's failure. */
typedef bool importer(struct import *import, const char *text);

/* csv.c, pools.c, nodes.c, entries.c */
importer import_csv, import_pools, import_slurm_conf, import_scontrol, import_maui;

/* Runs an operation with the import's rights. If it fails, its changes are the caller's to undo. */
bool import_request(struct import *import, const char *op, json_t *request, json_t *outcome);

/* Until the import is over nobody knows which nodes an entry has, so even one that is running can
 * make way for a later one. Call it on each that is booked; one that `stays` where it is ends that
 * for its holder's earlier entries too. */
void import_keep_movable(struct import *import, const json_t *outcome, const char *pool,
                         bool stays);

/* People write a far year for "no end". Such an entry is imported as endless, with this warning. */
bool import_ends_too_late(const struct import *import, int64_t start, int64_t end);
#define ENDS_TOO_LATE "it ends beyond the booking horizon, so it is imported without an end"

/* A name for a new pool of these nodes: the stem, or that with an ending. It is no other pool's,
 * and no other node's among the keys of `all_nodes`. */
struct short_text import_pool_name(const struct import *import, const char *stem,
                                   const GPtrArray *nodes, GHashTable *all_nodes);

/* Lists an entry as refused, with the call's failure and the details in `outcome`. */
void import_note_refusal(struct import *import, const char *project, const char *name, int line,
                         json_t *outcome);

/* A table from the name of every node that has one to its struct pool. The caller unrefs it. */
GHashTable *import_node_pools(const struct import *import);

void put_hostlist(json_t *request, const char *key, const GPtrArray *names);

/* Sets `cores`, and `memory` and `gpus` unless they are 0. */
void put_shape_fields(json_t *request, struct shape shape);

#endif

/* Lists of node names in Slurm's short form, such as "r[1-2]n[01-10],login". */
#ifndef EARMARK_BASE_HOSTLIST_H
#define EARMARK_BASE_HOSTLIST_H

#include "base/failure.h"

/* The names in the order written, repeats kept; the array frees them. Commas or blanks part the
 * items. A name is 1 to 63 ASCII letters, digits, '.', '_' and '-'. A list of more than
 * MAX_NAMED_NODES is refused before any of it is expanded. */
GPtrArray *hostlist_expand(const char *text, struct failure *failure);

/* How many names it has, in time that doesn't depend on that. 0 if it is not usable. */
int64_t hostlist_count(const char *text);

/* The short form that expands to the same names in the same order, or "" for none. The caller
 * frees it. */
char *hostlist_compress(const char *const *names, size_t count);

/* A total order in which numbers go by value: n2 comes before n10. */
int hostlist_compare(const char *a, const char *b);

/* Puts names in that order, in linear time if they are in it already. */
void hostlist_sort(GPtrArray *names);

/* What a pool of such nodes is called: "gpu" for "gpu-07". The caller frees it. */
char *hostlist_stem(const char *name);

/* The name of the `number`th pool, from 2, to have this stem: gpu-2. Beside nodes such as gpu-1
 * that would look like one, so it is gpu-pool2. The keys of `nodes` are the nodes' names. The
 * caller frees it. */
char *hostlist_numbered_stem(const char *stem, int number, GHashTable *nodes);

/* Whether a pool of the nodes `own` would, by this name, be taken for another of `nodes`. */
bool hostlist_names_another(const char *pool, const GPtrArray *own, GHashTable *nodes);

#endif

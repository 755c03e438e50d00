/* The nodes in a slurm.conf, or in the output of `scontrol show node`, grouped by shape and
 * features. */
#ifndef EARMARK_FORMATS_SLURM_CONF_H
#define EARMARK_FORMATS_SLURM_CONF_H

#include "formats/slurm_node.h"

/* Nodes that are interchangeable. */
struct node_type {
    struct origin origin; /* of the first */
    const char *prefix;   /* the first's name without its number */
    struct shape shape;
    const char *gpu_model; /* NULL unless all its GPUs are of one type */
    const char *labels;    /* its features and, if there are several, the types; or NULL */
    GPtrArray *nodes;
};

/* Nodes that one line keeps jobs off. No node is in two. */
struct node_outage {
    struct origin origin;
    const char *state; /* such as "drain" */
    GPtrArray *nodes;
};

/* In the order of the file. */
struct slurm_conf {
    GArray *groups;
    GArray *outages;
};

/* It opens no file: an Include is a warning. Clear `conf` afterwards, even on failure. */
bool slurm_conf_read(const char *text, struct reading *reading, struct slurm_conf *conf,
                     struct failure *failure);
void slurm_conf_clear(struct slurm_conf *conf);

/* Whether the text is the output of `scontrol show node`. */
bool slurm_conf_is_listing(const char *text);

/* The path on an Include line, or NULL for any other line. */
const char *slurm_conf_include(const char *line);

/* Appends an Include line that could not be resolved, so that its warning gives the reason. */
void slurm_conf_append_unread(GString *text, const char *path, const char *reason);

#endif

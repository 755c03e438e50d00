/* What the files of `export` share. */
#ifndef EARMARK_CLI_COMMANDS_EXPORT_H
#define EARMARK_CLI_COMMANDS_EXPORT_H

#include "cli/ask.h"

struct export
{
    struct earmark *earmark;
    int64_t now;
    bool with_finished;
    bool one_project;
    GString *out;
    struct failure *failure;
};

/* Writes the reply to `list`, or to `pool.list`, or fills the failure. */
typedef bool exporter(struct export *export, const json_t *reply);

/* export_csv.c, export_ics.c */
exporter export_csv, export_pools, export_ics;

/* The reply to `show`, with the occurrences up to `end`, for the caller to own. NULL on failure. */
json_t *export_show(struct export *export, const json_t *series, int64_t end);

/* An occurrence of a series, as its rule gives it and as it is. */
struct occurrence {
    int64_t nominal;
    int64_t nominal_end; /* 0 if the rule doesn't give it */
    int64_t start, end;
    int64_t size; /* 0 if it is left out */
};

struct exported_series {
    GTimeZone *zone;
    GArray *occurrences; /* by nominal start: the unfinished ones, or all of a finished series */
    bool endless;        /* the rule has no limit, and the series has not been released */
};

/* export_series.c. Up to the booking horizon. Clear it even after a failure. */
bool exported_series_read(struct exported_series *exported, struct export *export,
                          const json_t *series);
void exported_series_clear(struct exported_series *exported);

typedef struct exported_series exported_series_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(exported_series_t, exported_series_clear)

#endif

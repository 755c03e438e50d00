/* `replay`: a trace in, and its waits out. */
#include "replay/replay.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/json.h"
#include "cli/ask.h"
#include "cli/request.h"
#include "cli/terminal.h"

struct replay_args {
    const char *trace;
    struct number nodes;
};

static const struct field replay_fields[] = {
    FIELD_OF(struct replay_args, trace, FIELD_TEXT,
             "a file in the Standard Workload Format, plain or gzipped", .required = true),
    FIELD_OF(struct replay_args, nodes, FIELD_COUNT,
             "how many nodes, one for each processor (default: the header's MaxProcs or MaxNodes)",
             .least = 1, .most = MAX_NODES),
    {0},
};

static void draw_progress(size_t done, size_t total)
{
    static const char bar[] = "########################################";
    int width = (int)sizeof bar - 1;
    (void)fprintf(stderr, "\r[%-*.*s] %zu of %zu jobs", width, (int)(done * (size_t)width / total),
                  bar, done, total);
}

static bool choose_nodes(const struct replay_args *args, const struct swf_trace *trace,
                         int64_t *nodes, struct failure *failure)
{
    if (trace->jobs->len == 0)
        return invalid(failure, "it has no jobs");
    int64_t stated = trace->max_procs ? trace->max_procs : trace->max_nodes;
    *nodes = args->nodes.given ? args->nodes.value : stated;
    if (*nodes > MAX_NODES)
        return invalid(failure, "%s: %" PRId64 " is more than the limit of %d",
                       trace->max_procs ? "MaxProcs" : "MaxNodes", *nodes, MAX_NODES);
    int64_t largest = 0;
    for (guint i = 0; i < trace->jobs->len; i++)
        largest = MAX(largest, replay_job_size(&g_array_index(trace->jobs, struct swf_job, i)));
    return *nodes > 0 ||
           invalid(
               failure,
               "its header has no MaxProcs or MaxNodes, so give --nodes; its largest job needs %s",
               counted(largest, "node").text);
}

static void print_for_programs(const struct replay_result *result, int64_t nodes)
{
    g_autoptr(json_t) reply = json_object();
    put_flag(reply, "ok", true);
    put_number(reply, "nodes", nodes);
    put_number(reply, "jobs", result->jobs);
    put_number(reply, "skipped", result->skipped);
    put_number(reply, "total_wait", result->total_wait);
    put_number(reply, "wait_p50", result->wait_p50);
    put_number(reply, "wait_p90", result->wait_p90);
    put_number(reply, "wait_p95", result->wait_p95);
    put_number(reply, "wait_p99", result->wait_p99);
    put_number(reply, "wait_max", result->wait_max);
    put_number(reply, "span", result->span);
    put(reply, "utilisation", json_real(result->utilisation));
    print_json(reply);
}

static void print_for_people(const struct replay_result *result, int64_t nodes)
{
    say("Replayed %s on %s, over %s, with a utilisation of %.1f%%.",
        counted(result->jobs, "job").text, counted(nodes, "node").text,
        duration_text(result->span).text, 100 * result->utilisation);
    if (result->skipped)
        say("Skipped %s with no run time, no size or more nodes than that.",
            counted(result->skipped, "job").text);
    struct table *table =
        table_create(WORDS("WAIT", ">MEAN", ">MEDIAN", ">90%", ">95%", ">99%", ">LONGEST"));
    table_add(table,
              WORDS("per job", duration_text(result->total_wait / MAX(result->jobs, 1)).text,
                    duration_text(result->wait_p50).text, duration_text(result->wait_p90).text,
                    duration_text(result->wait_p95).text, duration_text(result->wait_p99).text,
                    duration_text(result->wait_max).text));
    table_finish(table);
}

static bool replay_file(const struct replay_args *args, int fd, int64_t *nodes,
                        struct replay_result *result, struct failure *failure)
{
    struct swf_trace trace;
    if (!swf_read(fd, &trace, failure))
        return false;
    bool watched = isatty(STDERR_FILENO);
    bool ok = choose_nodes(args, &trace, nodes, failure) &&
              replay_run(trace.jobs, *nodes, watched ? draw_progress : NULL, result, failure);
    if (watched)
        (void)fprintf(stderr, "\r%72s\r", "");
    g_array_unref(trace.jobs);
    return ok;
}

static enum exit_status run_replay(const struct invocation *invocation, json_t *request,
                                   struct failure *failure)
{
    struct replay_args args = {0};
    struct replay_result result;
    int64_t nodes = 0;
    int fd = fields_read(replay_fields, request, NULL, &args, failure)
                 ? open_input(args.trace, failure)
                 : -1;
    if (fd < 0)
        return EXIT_BAD_REQUEST;
    if (!replay_file(&args, fd, &nodes, &result, failure)) {
        failure_locate(failure, "%s", args.trace);
        return EXIT_BAD_REQUEST;
    }
    (invocation_flag(invocation, "json") ? print_for_programs : print_for_people)(&result, nodes);
    return EXIT_DONE;
}

const struct tool replay_tool = {
    .usage =
        {
            .name = "replay",
            .summary = "Find what waits a number of nodes would have given a trace of jobs",
            .example = "replay examples/jobs.swf --nodes 64",
            .arguments = {"trace"},
            .fields = replay_fields,
        },
    .run = run_replay,
};

/* `follow slurm`, `follow kubernetes`, `follow exec` and `extend-job`. */
#include <signal.h>

#include "base/duration.h"
#include "base/instant.h"
#include "base/json.h"
#include "cli/ask.h"
#include "cli/views/view.h"
#include "follow/follower.h"

enum {
    PAUSE = G_USEC_PER_SEC / 5,
    DEFAULT_INTERVAL = 2,
    LEAST_LAPSE = 5 * 60, /* by default */
};

struct follow_options {
    const char *program, *job, *partition, *kubeconfig, *context, *selector;
    struct number manifests, notice, evict_budgeted, evict_bare;
    struct number assume_limit, check, undo, once, dry_run, on_end, interval, lapse, duration;
};

#define FIELD(member, type, ...) FIELD_OF(struct follow_options, member, FIELD_##type, __VA_ARGS__)

#define STEPPING                                                                                   \
    FIELD(once, FLAG, "do one step, and stop"),                                                    \
        FIELD(dry_run, FLAG, "print what one step would do, and change nothing"),                  \
        FIELD(undo, FLAG,                                                                          \
              "remove all that earmark made in the scheduler, harming no job, and stop"),          \
        FIELD(on_end, CHOICE,                                                                      \
              "move running jobs out of a reservation that ends, or leave them to end with it "    \
              "(default: move)",                                                                   \
              .choices = WORDS("move", "leave")),                                                  \
        FIELD(interval, DURATION, "how often to look at the scheduler (default: 2s)")

static const struct field slurm_fields[] = {
    STEPPING,
    FIELD(check, FLAG,
          "name each setting that would keep a promise or policy from working, and stop"),
    FIELD(partition, LABEL, "follow only the nodes in these partitions, such as gpu,batch"),
    FIELD(assume_limit, DURATION,
          "how much longer a job without a time limit is taken to run (default: 7d)"),
    FIELD(lapse, DURATION, "how long a fence around nodes outlasts the follower (default: 5m)"),
    {0},
};

static const struct field kubernetes_fields[] = {
    STEPPING,
    FIELD(manifests, FLAG, "print what to install in the cluster with 'kubectl apply', and stop"),
    FIELD(check, FLAG, "name each running workload that the policies would turn away, and stop"),
    FIELD(kubeconfig, TEXT,
          "how to reach the cluster (default: $KUBECONFIG, ~/.kube/config, or the pod's account)"),
    FIELD(context, TEXT, "which of the kubeconfig's contexts (default: its current one)"),
    FIELD(selector, TEXT, "follow only the nodes with these labels, such as team=ml"),
    FIELD(notice, DURATION,
          "how long before a reservation its nodes close, and their pods are told (default: 1h)"),
    FIELD(evict_budgeted, FLAG, "evict even pods that a disruption budget protects"),
    FIELD(evict_bare, FLAG, "evict even pods that no controller would start again"),
    {0},
};

static const struct field exec_fields[] = {
    FIELD(program, TEXT, "the program that speaks for the scheduler", .required = true),
    STEPPING,
    FIELD(assume_limit, DURATION,
          "how much longer a job without an end is taken to run (default: for ever)"),
    {0},
};

static const struct field extend_fields[] = {
    FIELD(job, LABEL, "the job's ID in Slurm", .required = true),
    FIELD(duration, DURATION, "how much longer it may run, rounded up to minutes",
          .required = true),
    FIELD(dry_run, FLAG, "answer, and change nothing"),
    {0},
};

static volatile sig_atomic_t is_stopping;

static void on_signal(int number)
{
    (void)number;
    is_stopping = true;
}

static void tell(bool trouble, const char *text, void *invocation)
{
    if (invocation_flag(invocation, "json")) {
        g_autoptr(json_t) line = json_pack("{sb}", "ok", !trouble);
        put_text(line, "message", text);
        print_json(line);
    } else if (trouble) {
        say_to(stderr, TONE_WARNING, "earmark:", "%s", text);
    } else {
        say("%s", text);
    }
    (void)fflush(stdout);
}

/* For a command that only says what it has done itself. */
static void tell_only_trouble(bool trouble, const char *text, void *invocation)
{
    if (trouble && !invocation_flag(invocation, "json"))
        tell(trouble, text, invocation);
}

static bool read_options(const struct invocation *invocation, json_t *request,
                         struct follow_options *options, struct failure *failure)
{
    if (invocation_value(invocation, "now"))
        return invalid(failure, "now: a scheduler runs on the real clock");
    if (!fields_read(invocation->command->fields, request, NULL, options, failure))
        return false;
    int64_t interval = options->interval.given ? options->interval.value : DEFAULT_INTERVAL;
    options->interval.value = interval;
    if (!options->lapse.given)
        options->lapse.value = MAX(LEAST_LAPSE, 4 * interval);
    if (options->check.value && options->undo.value)
        return invalid(failure, "give only one of check and undo");
    if (options->assume_limit.given && options->assume_limit.value < MINUTE)
        return invalid(failure, "assume_limit: it must be at least 1m");
    if (options->manifests.value && (options->check.value || options->undo.value))
        return invalid(failure, "give only one of manifests, check and undo");
    if (!options->notice.given)
        options->notice.value = HOUR;
    if (options->notice.value < 1 || options->notice.value > WEEK)
        return invalid(failure, "notice: it must be from 1s to 7d");
    if (interval < 1 || interval > HOUR)
        return invalid(failure, "interval: it must be from 1s to 1h");
    return (options->lapse.value >= 4 * interval && options->lapse.value <= DAY) ||
           invalid(failure, "lapse: it must be from four intervals, %s, to 1d",
                   duration_text(4 * interval).text);
}

/* A dry run makes no database, so where there is none it works on an empty one in `scratch`. */
struct site {
    struct earmark *earmark;
    char *scratch;
};

static bool open_site(struct site *site, const struct invocation *invocation, bool dry_run,
                      struct failure *failure)
{
    *site = (struct site){ask_open(invocation), NULL};
    if (dry_run && client_missing_file(site->earmark)) {
        g_autoptr(GError) error = NULL;
        earmark_close(site->earmark);
        if (!(site->scratch = g_dir_make_tmp("earmark-XXXXXX", &error)))
            return failed(failure, FAILURE_UNAVAILABLE, "%s", error->message);
        g_autofree char *path = g_build_filename(site->scratch, "empty.db", NULL);
        site->earmark = earmark_open(path);
        return true;
    }
    /* This first question announces a database that it creates. */
    g_autoptr(json_t) request = json_pack("{ss}", "op", "clock");
    struct exchange exchange = {.request = request};
    ask_all(site->earmark, &exchange, 1);
    json_decref(exchange.reply);
    return true;
}

static void close_site(struct site *site)
{
    earmark_close(site->earmark);
    g_autofree char *scratch = site->scratch;
    g_autoptr(GDir) folder = scratch ? g_dir_open(scratch, 0, NULL) : NULL;
    if (!folder)
        return;
    for (const char *name = NULL; (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(scratch, name, NULL);
        (void)remove(path);
    }
    (void)remove(scratch);
}

/* A change to the plan cuts the interval short, unless the last step failed. */
static void rest(struct follower *follower, int64_t seconds, bool watchful)
{
    int64_t until = g_get_monotonic_time() + seconds * G_USEC_PER_SEC;
    while (!is_stopping && g_get_monotonic_time() < until) {
        if (!watchful)
            g_usleep(PAUSE);
        else if (follower_await_news(follower))
            return;
    }
}

/* Only a follower that has no right to act gives up. */
static void keep_following(struct follower *follower, const struct follow_settings *settings,
                           struct failure *failure)
{
    g_autofree char *trouble = NULL;
    while (!is_stopping) {
        int64_t changes = 0;
        bool ok = follower_step(follower, &changes, failure);
        if (!ok && failure->code == FAILURE_DENIED)
            return;
        g_autofree char *news =
            ok ? NULL : g_strdup_printf("%s; trying again until that is mended", failure->message);
        if (!is_stopping && g_strcmp0(news, trouble) != 0)
            tell(!ok, ok ? "back in step" : news, settings->context);
        g_free(trouble);
        trouble = g_steal_pointer(&news);
        failure->code = FAILURE_NONE;
        rest(follower, settings->interval, ok);
    }
}

static enum exit_status follow(struct follower *follower, const struct follow_options *options,
                               const struct follow_settings *settings, struct failure *failure)
{
    int64_t count = 0;
    if (options->check.value) {
        if (follower_check(follower, &count, failure) && count == 0)
            tell(false, "no setting is in the way", settings->context);
        return count > 0 ? EXIT_NO : EXIT_DONE;
    }
    if (!options->undo.value && !options->once.value && !settings->dry_run)
        keep_following(follower, settings, failure);
    else if ((options->undo.value ? follower_undo : follower_step)(follower, &count, failure) &&
             count == 0)
        tell(false, "nothing to change", settings->context);
    return EXIT_DONE;
}

/* Takes over the back end. */
static enum exit_status run_with(struct backend *backend, int64_t usual_limit,
                                 const struct invocation *invocation,
                                 const struct follow_options *options, struct failure *failure)
{
    struct follow_settings settings = {
        .dry_run = options->dry_run.value,
        .leave_jobs = options->on_end.value == 1,
        .interval = options->interval.value,
        .lapse = options->lapse.value,
        .assumed_limit = options->assume_limit.given ? options->assume_limit.value : usual_limit,
        .tell = tell,
        .context = (void *)invocation,
    };
    (void)signal(SIGINT, on_signal);
    (void)signal(SIGTERM, on_signal);
    (void)signal(SIGPIPE, SIG_IGN);
    struct site site;
    if (!open_site(&site, invocation, settings.dry_run || options->check.value, failure)) {
        backend->verbs->destroy(backend);
        return EXIT_TROUBLE;
    }
    struct follower *follower = follower_create(site.earmark, backend, &settings);
    enum exit_status status = follow(follower, options, &settings, failure);
    follower_destroy(follower);
    close_site(&site);
    return status;
}

static enum exit_status run_follow(const struct invocation *invocation, json_t *request,
                                   struct failure *failure)
{
    struct follow_options options = {0};
    if (!read_options(invocation, request, &options, failure))
        return EXIT_BAD_REQUEST;
    return options.program
               ? run_with(exec_backend(options.program), NEVER, invocation, &options, failure)
               : run_with(slurm_backend(options.partition), WEEK, invocation, &options, failure);
}

static enum exit_status run_kubernetes(const struct invocation *invocation, json_t *request,
                                       struct failure *failure)
{
    struct follow_options options = {0};
    if (!read_options(invocation, request, &options, failure))
        return EXIT_BAD_REQUEST;
    struct kubernetes_settings settings = {
        .kubeconfig = options.kubeconfig,
        .context = options.context,
        .selector = options.selector,
        .notice = options.notice.value,
        .evict_budgeted = options.evict_budgeted.value,
        .evict_bare = options.evict_bare.value,
    };
    struct backend *backend = kubernetes_backend(&settings, failure);
    if (!backend)
        return EXIT_BAD_REQUEST;
    if (!options.manifests.value)
        return run_with(backend, NEVER, invocation, &options, failure);
    g_autofree char *manifests = kubernetes_manifests(backend, failure);
    backend->verbs->destroy(backend);
    if (manifests)
        (void)fputs(manifests, stdout);
    return manifests ? EXIT_DONE : EXIT_TROUBLE;
}

static void view_extension(const struct view *view, const json_t *reply)
{
    const char *job = text_of(reply, "job");
    int64_t offer = time_of(json_object_get(reply, "offers"), "end");
    int64_t most = offer == NEVER ? 0 : (offer - time_of(reply, "was")) / MINUTE * MINUTE;
    if (flag_of(reply, "ok")) {
        announce(TONE_GOOD, flag_of(reply, "dry_run") ? "Could extend" : "Extended",
                 "job %s until %s.", job, spoken(view, reply, "end").text);
    } else if (exit_status_of(reply) != EXIT_NO) {
        say_to(stderr, TONE_BAD, "earmark:", "%s", text_of(reply, "message"));
    } else {
        announce(TONE_BAD, "Refused:", "%s.", text_of(reply, "message"));
        if (most > 0) {
            say("The most that fits:");
            say("  %s extend-job %s %s", view->invocation->program, job, duration_text(most).text);
        }
    }
}

static enum exit_status run_extend(const struct invocation *invocation, json_t *request,
                                   struct failure *failure)
{
    struct follow_options options = {0};
    if (!read_options(invocation, request, &options, failure) ||
        !(options.duration.value > 0 || invalid(failure, "duration: it must be more than 0")))
        return EXIT_BAD_REQUEST;
    struct follow_settings settings = {.dry_run = options.dry_run.value,
                                       .assumed_limit = WEEK,
                                       .tell = tell_only_trouble,
                                       .context = (void *)invocation};
    struct site site;
    if (!open_site(&site, invocation, settings.dry_run, failure))
        return EXIT_TROUBLE;
    struct follower *follower = follower_create(site.earmark, slurm_backend(NULL), &settings);
    g_autoptr(json_t) reply = follower_extend_job(follower, options.job, options.duration.value);
    follower_destroy(follower);
    close_site(&site);
    g_autoptr(GTimeZone) zone = g_time_zone_new_local();
    if (invocation_flag(invocation, "json"))
        print_json(reply);
    else
        view_extension(&(struct view){invocation, request, zone}, reply);
    return exit_status_of(reply);
}

static const struct tool slurm_tool = {
    .usage = {.name = "follow.slurm",
              .summary = "Keep Slurm's reservations in step with the plan, and record its jobs",
              .example = "follow slurm --dry-run",
              .fields = slurm_fields,
              .for_admins = true},
    .run = run_follow,
};

static const struct tool kubernetes_tool = {
    .usage = {.name = "follow.kubernetes",
              .summary = "Have Kubernetes keep the plan's reservations, and record its pods",
              .example = "follow kubernetes --dry-run",
              .fields = kubernetes_fields,
              .for_admins = true},
    .run = run_kubernetes,
};

static const struct tool exec_tool = {
    .usage = {.name = "follow.exec",
              .summary = "Do the same for another scheduler, through a program that speaks for it",
              .example = "follow exec examples/yarn-queues --once",
              .arguments = {"program"},
              .fields = exec_fields,
              .for_admins = true},
    .run = run_follow,
};

static const struct tool extend_tool = {
    .usage = {.name = "extend-job",
              .summary = "Lengthen a running Slurm job, if that breaks no promise",
              .example = "extend-job 4711 2h",
              .arguments = {"job", "duration"},
              .fields = extend_fields,
              .for_admins = true},
    .run = run_extend,
};

const struct tool *const follow_tools[] = {&slurm_tool, &kubernetes_tool, &exec_tool, &extend_tool,
                                           NULL};

#include "formats/slurm_node.h"

#include <inttypes.h>
#include <string.h>

#include "base/bounds.h"
#include "base/scan.h"

enum {
    MAX_LIST_BYTES = 4096 /* since a DEFAULT's lists are gone through again for each line below */
};

#define NUMBER(key, member, least, most)                                                           \
    {                                                                                              \
        key, offsetof(struct slurm_node, member), least, most                                      \
    }

static const struct number_key {
    const char *key;
    size_t offset;
    int64_t least, most;
} number_keys[] = {
    NUMBER("CPUs", cpus, 1, MAX_PER_NODE),
    NUMBER("Procs", cpus, 1, MAX_PER_NODE),
    NUMBER("Boards", boards, 1, UINT16_MAX),
    NUMBER("Sockets", sockets, 1, UINT16_MAX),
    NUMBER("SocketsPerBoard", sockets_per_board, 1, UINT16_MAX),
    NUMBER("CoresPerSocket", cores_per_socket, 1, UINT16_MAX),
    NUMBER("ThreadsPerCore", threads, 1, UINT16_MAX),
    NUMBER("RealMemory", mebibytes, 0, MAX_MEBIBYTES),
    NUMBER("CoreSpecCount", system_cores, 0, MAX_PER_NODE),
    NUMBER("MemSpecLimit", system_mebibytes, 0, MAX_MEBIBYTES),
};

static const struct number_key *find_number_key(const char *key)
{
    for (size_t i = 0; i < G_N_ELEMENTS(number_keys); i++)
        if (g_ascii_strcasecmp(key, number_keys[i].key) == 0)
            return &number_keys[i];
    return NULL;
}

bool slurm_node_is_size(const char *key)
{
    return find_number_key(key) || g_ascii_strcasecmp(key, "Gres") == 0;
}

/* Of the two ways to give sockets, the later replaces what a DEFAULT has set. */
static bool set_number(struct slurm_node *node, const struct number_key *key,
                       struct setting setting, struct failure *failure)
{
    int64_t *number = G_STRUCT_MEMBER_P(node, key->offset);
    if (number == &node->sockets)
        node->sockets_per_board = 0;
    if (number == &node->sockets_per_board)
        node->sockets = 0;
    return conf_number(setting, key->least, key->most, number, failure);
}

static const char *keep_as_set(struct reading *reading, GPtrArray *items)
{
    g_autoptr(GString) text = g_string_new(NULL);
    text_sort(items);
    for (guint i = 0; i < items->len; i++)
        if (i == 0 || !g_str_equal(items->pdata[i], items->pdata[i - 1]))
            g_string_append_printf(text, "%s%s", i ? "," : "", (char *)items->pdata[i]);
    return text->len ? reading_keep(reading, text->str) : NULL;
}

/* `parts` follow the "gpu" of gpu[:type][:no_consume][:count]. */
static bool add_gpus(struct slurm_node *node, char **parts, struct failure *failure)
{
    guint count = g_strv_length(parts);
    const char *last = count ? parts[count - 1] : "1";
    int64_t gpus = 1;
    if ((count > 1 || !g_ascii_isalpha(*last)) &&
        !conf_number((struct setting){"Gres", last}, 0, MAX_PER_NODE, &gpus, failure))
        return false;
    node->gpus += gpus;
    return true;
}

static bool set_gres(struct slurm_node *node, const char *value, struct reading *reading,
                     struct origin origin, struct failure *failure)
{
    g_autoptr(GPtrArray) items = conf_items(reading, value, ",");
    g_autoptr(GPtrArray) types = g_ptr_array_new();
    g_autoptr(GPtrArray) models = g_ptr_array_new();
    node->gpus = 0;
    for (guint i = 0; i < items->len; i++) {
        const char *item = items->pdata[i];
        g_autofree char *plain = g_strndup(item, strcspn(item, "(")); /* as in gpu:2(S:0-1) */
        g_auto(GStrv) parts = g_strsplit(plain, ":", 4);
        if (!parts[0])
            continue;
        if (g_ascii_strcasecmp(parts[0], "gpu") != 0) {
            reading_pass_over(reading, origin,
                              short_text_of("the Gres %s", quote(parts[0]).text).text);
            continue;
        }
        if (!add_gpus(node, parts + 1, failure))
            return false;
        if (!parts[1] || !(parts[2] || g_ascii_isalpha(*parts[1])))
            continue;
        g_ptr_array_add(types, (char *)reading_keep(reading, plain));
        if (*parts[1] && !g_str_equal(parts[1], "no_consume"))
            g_ptr_array_add(models, (char *)reading_keep(reading, parts[1]));
    }
    node->gpu_models = keep_as_set(reading, models);
    node->gpu_types = keep_as_set(reading, types);
    return true;
}

/* Of a state such as IDLE+DRAIN or DOWN*, the first part that keeps jobs off, or NULL. */
static const char *down_in(const char *state)
{
    static const char *const down[] = {"down",   "drain", "drained", "draining", "failing",
                                       "future", "fail",  "inval",   "invalid",  NULL};
    for (const char *at = state; *at; at += strcspn(at, "+")) {
        scan_one_of(&at, "+");
        int word = scan_word(&at, down);
        if (word >= 0)
            return down[word];
    }
    return NULL;
}

static void set_state(struct slurm_node *node, const char *value, struct reading *reading,
                      struct origin origin)
{
    node->down = down_in(value);
    if (!node->down && text_index(value, WORDS("UNKNOWN", "IDLE", "CLOUD")) < 0)
        reading_warn(reading, origin, "the State %s is unknown, so the nodes count as up",
                     quote(value).text);
}

static void pass_over_key(const char *key, struct reading *reading, struct origin origin)
{
    static const char *const known[] = {"BcastAddr",
                                        "CpuBind",
                                        "NodeAddr",
                                        "NodeHostname",
                                        "Parameters",
                                        "Port",
                                        "Reason",
                                        "TmpDisk",
                                        "Topology",
                                        "Weight",
                                        "RestrictedCoresPerGPU",
                                        NULL};
    int index = text_index(key, known);
    if (index >= 0) {
        reading_pass_over(reading, origin, known[index]);
        return;
    }
    struct guess guess = {.typed = key};
    for (size_t i = 0; i < G_N_ELEMENTS(number_keys); i++)
        guess_offer(&guess, number_keys[i].key);
    guess_offer(&guess, "Gres");
    guess_offer(&guess, "Features");
    reading_warn(reading, origin, "%s is not a node's setting, and is left out%s", quote(key).text,
                 guess_hint(&guess).text);
}

static void set_features(struct slurm_node *node, const char *value, struct reading *reading)
{
    g_autoptr(GPtrArray) features = conf_items(reading, value, ",");
    node->features = keep_as_set(reading, features);
}

bool slurm_node_set(struct slurm_node *node, struct setting setting, struct reading *reading,
                    struct origin origin, struct failure *failure)
{
    const struct number_key *number = find_number_key(setting.key);
    if (strlen(setting.value) > MAX_LIST_BYTES &&
        text_index(setting.key, WORDS("Gres", "Feature", "Features", "CpuSpecList")) >= 0)
        return invalid(failure, "%s: it is longer than the limit of %d bytes", setting.key,
                       MAX_LIST_BYTES);
    if (text_index(setting.key, WORDS("Gres", "Feature", "Features")) >= 0 &&
        !text_check_decoded(setting.value, failure))
        return failed_in(failure, "%s", setting.key);
    if (number)
        return set_number(node, number, setting, failure);
    if (g_ascii_strcasecmp(setting.key, "Gres") == 0)
        return set_gres(node, setting.value, reading, origin, failure);
    if (text_index(setting.key, WORDS("Feature", "Features")) >= 0)
        set_features(node, setting.value, reading);
    else if (g_ascii_strcasecmp(setting.key, "State") == 0)
        set_state(node, setting.value, reading, origin);
    else if (g_ascii_strcasecmp(setting.key, "CpuSpecList") == 0)
        node->system_cpus = setting.value;
    else
        pass_over_key(setting.key, reading, origin);
    return true;
}

/* The Sockets shown are those of all boards, and a RealMemory of 1 is Slurm's default. */
bool slurm_node_set_listed(struct slurm_node *node, struct setting setting, struct reading *reading,
                           struct origin origin, struct failure *failure)
{
    static const char *const keys[] = {"CPUTot",
                                       "AvailableFeatures",
                                       "RealMemory",
                                       "State",
                                       "Features",
                                       "Sockets",
                                       "CoresPerSocket",
                                       "ThreadsPerCore",
                                       "CoreSpecCount",
                                       "CpuSpecList",
                                       "MemSpecLimit",
                                       "Gres",
                                       NULL};
    int key = text_index(setting.key, keys);
    if (key < 0 || text_index(setting.value, WORDS("", "(null)", "N/A")) >= 0 ||
        (g_str_equal(keys[key], "RealMemory") && g_str_equal(setting.value, "1")))
        return true;
    if (g_str_equal(keys[key], "State")) {
        node->down = down_in(setting.value);
        return true;
    }
    if (g_str_equal(keys[key], "CPUTot"))
        return set_number(node, find_number_key("CPUs"), setting, failure);
    if (g_str_equal(keys[key], "AvailableFeatures"))
        setting.key = "Features";
    return slurm_node_set(node, setting, reading, origin, failure);
}

/* CPUs may count threads, cores or sockets, so it only fills in what the rest leaves open. */
static int64_t count_cores(const struct slurm_node *node, struct reading *reading,
                           struct origin origin)
{
    int64_t threads = MAX(node->threads, 1);
    int64_t per_socket = MAX(node->cores_per_socket, 1);
    int64_t sockets =
        node->sockets ? node->sockets : MAX(node->boards, 1) * node->sockets_per_board;
    if (!node->cpus && !sockets && !node->cores_per_socket && !node->boards)
        reading_warn(reading, origin, "no CPUs or sockets are given, so each node has 1 core");
    if (node->cpus && (!sockets || !node->cores_per_socket))
        sockets = MAX(node->cpus / (per_socket * threads), 1);
    int64_t cores = (sockets ? sockets : MAX(node->boards, 1)) * per_socket;
    if (node->cpus && node->cpus != cores && node->cpus != sockets &&
        (node->cpus % threads != 0 || node->cpus / threads != cores))
        reading_warn(reading, origin,
                     "CPUs=%" PRId64 " doesn't match the sockets, cores and threads, which give %s",
                     node->cpus, counted(cores, "core").text);
    return cores;
}

bool slurm_node_shape(const struct slurm_node *node, struct shape *shape, struct reading *reading,
                      struct origin origin, struct failure *failure)
{
    int64_t system_cores = node->system_cores;
    if (node->system_cpus && !conf_count_cores((struct setting){"CpuSpecList", node->system_cpus},
                                               MAX(node->threads, 1), &system_cores, failure))
        return false;
    *shape = (struct shape){
        .cores = count_cores(node, reading, origin) - system_cores,
        .mebibytes = node->mebibytes ? node->mebibytes - node->system_mebibytes : 0,
        .gpus = node->gpus,
    };
    if (shape->cores < 1 || (node->mebibytes && shape->mebibytes < 1))
        return invalid(failure, "what is set aside for the system leaves nothing for jobs");
    if (system_cores || shape->mebibytes < node->mebibytes)
        reading_warn(reading, origin,
                     "cores and memory that are set aside for the system are not counted");
    return true;
}

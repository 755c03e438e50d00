/* Who may use a reservation, in Slurm's terms. Here one match in any list lets a user in. Slurm
 * wants both a user and an account to match, takes groups only without users, and takes no list
 * that both admits and denies. So lists that are mixed become the users that they come to. */
#include <grp.h>
#include <pwd.h>

#include "follow/names.h"
#include "follow/slurm/slurm.h"

/* Each array owns its names. */
struct audience {
    GPtrArray *admitted[ACCESS_LISTS], *denied[ACCESS_LISTS];
    bool admits;        /* the promise lists some to let in, whether or not Slurm knows them */
    GPtrArray *unknown; /* those that it doesn't, as "the user 'ann'" */
};

static const char *const list_nouns[ACCESS_LISTS] = {"user", "group", "account"};

/* Slurm refuses a whole reservation for one name that it doesn't know. */
static bool is_known(struct step *step, enum access_list list, const char *name)
{
    if (!name_is_plain(name) ||
        (list == LIST_USERS && slurm_of(step)->version >= NO_NOBODY && g_str_equal(name, "nobody")))
        return false;
    if (list == LIST_GROUPS)
        return getgrnam(name) != NULL;
    const struct passwd *user = list == LIST_USERS ? getpwnam(name) : NULL;
    if (list == LIST_USERS && !user && slurm_number(name) >= 0)
        user = getpwuid((uid_t)slurm_number(name));
    g_autofree char *known_as = g_strdup(user ? user->pw_name : name);
    return (user || list == LIST_ACCOUNTS) &&
           !slurm_lacks_association(step, list_nouns[list], known_as);
}

static void add_name(GPtrArray *names, const char *name)
{
    g_ptr_array_add(names, g_strdup(name));
}

static void add_group(GPtrArray *users, const char *name)
{
    const struct group *group = getgrnam(name);
    if (!group)
        return;
    gid_t gid = group->gr_gid;
    for (char **member = group->gr_mem; *member; member++)
        add_name(users, *member);
    setpwent();
    for (const struct passwd *user = NULL; (user = getpwent());)
        if (user->pw_gid == gid)
            add_name(users, user->pw_name);
    endpwent();
}

/* Adds the users that have an association with the account. */
static bool add_associated(struct step *step, GPtrArray *users, const char *account)
{
    const struct slurm *slurm = slurm_of(step);
    if (!slurm->has_accounting || !slurm_read_accounts(step))
        return !slurm->has_accounting;
    for (size_t i = 0; i < json_array_size(slurm->associations); i++) {
        const json_t *association = json_array_get(slurm->associations, i);
        if (*text_of(association, "user") &&
            g_ascii_strcasecmp(account, text_of(association, "account")) == 0)
            add_name(users, text_of(association, "user"));
    }
    return true;
}

static bool add_members(struct step *step, GPtrArray *users, const char *project)
{
    const json_t *members = NULL;
    if (!step_members(step, project, &members))
        return false;
    for (size_t i = 0; i < json_array_size(members); i++)
        add_name(users, json_string_value(json_array_get(members, i)));
    return true;
}

static void drop_names(GPtrArray *names, GPtrArray *others)
{
    g_autoptr(GHashTable) set = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < others->len; i++)
        g_hash_table_add(set, others->pdata[i]);
    for (guint i = names->len; i-- > 0;)
        if (g_hash_table_contains(set, names->pdata[i]))
            g_ptr_array_remove_index_fast(names, i);
}

static void add_known_users(struct step *step, GPtrArray *names, const GPtrArray *users)
{
    for (guint i = 0; i < users->len; i++)
        if (is_known(step, LIST_USERS, users->pdata[i]))
            add_name(names, users->pdata[i]);
}

/* Turns the groups and accounts into users. */
static bool expand(struct step *step, GPtrArray *const *lists, bool accounts_too)
{
    g_autoptr(GPtrArray) users = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < lists[LIST_GROUPS]->len; i++)
        add_group(users, lists[LIST_GROUPS]->pdata[i]);
    g_ptr_array_set_size(lists[LIST_GROUPS], 0);
    for (guint i = 0; accounts_too && i < lists[LIST_ACCOUNTS]->len; i++)
        if (!add_members(step, users, lists[LIST_ACCOUNTS]->pdata[i]) ||
            !add_associated(step, users, lists[LIST_ACCOUNTS]->pdata[i]))
            return false;
    if (accounts_too)
        g_ptr_array_set_size(lists[LIST_ACCOUNTS], 0);
    add_known_users(step, lists[LIST_USERS], users);
    return true;
}

/* A denial that can't be passed on must not be lost. */
static bool sort_out(struct step *step, const json_t *access, struct audience *audience)
{
    for (enum access_list list = 0; list < ACCESS_LISTS; list++) {
        for (size_t i = 0; i < count_of(access, access_keys[list]); i++) {
            const char *name = json_string_value(item_of(access, access_keys[list], i));
            bool denial = *name == '-';
            audience->admits |= !denial;
            if (denial && !name_is_plain(name + 1))
                return invalid(step->failure, "%s can't be among the %s of a reservation in Slurm",
                               quote(name).text, access_keys[list]);
            if (is_known(step, list, name + denial))
                add_name(denial ? audience->denied[list] : audience->admitted[list], name + denial);
            else if (!denial)
                add_name(audience->unknown,
                         short_text_of("the %s %s", list_nouns[list], quote(name).text).text);
        }
    }
    return true;
}

static struct short_text unknown_text(const GPtrArray *unknown)
{
    return short_text_of("Slurm doesn't know %s%s", (const char *)unknown->pdata[0],
                         unknown->len > 1 ? short_text_of(" and %u more", unknown->len - 1).text
                                          : "");
}

static bool simplify(struct step *step, struct audience *audience)
{
    GPtrArray *const *admitted = audience->admitted;
    GPtrArray *const *denied = audience->denied;
    bool denies =
        denied[LIST_USERS]->len + denied[LIST_GROUPS]->len + denied[LIST_ACCOUNTS]->len > 0;
    bool by_user = admitted[LIST_USERS]->len > 0 ||
                   (admitted[LIST_GROUPS]->len > 0 && (denies || admitted[LIST_ACCOUNTS]->len > 0));
    if ((by_user && !expand(step, admitted, true)) || !expand(step, denied, by_user))
        return false;
    guint left = 0;
    for (enum access_list list = 0; list < ACCESS_LISTS; list++) {
        if (admitted[list]->len > 0) {
            drop_names(admitted[list], denied[list]);
            g_ptr_array_set_size(denied[list], 0);
        }
        left += admitted[list]->len + (audience->admits ? 0 : denied[list]->len);
    }
    if (left == 0 && audience->unknown->len > 0)
        return invalid(step->failure, "%s", unknown_text(audience->unknown).text);
    return left > 0 || invalid(step->failure, "its lists come to nobody whom Slurm knows");
}

static json_t *access_of(const struct audience *audience)
{
    json_t *access = json_object();
    for (enum access_list list = 0; list < ACCESS_LISTS; list++) {
        GPtrArray *names = audience->admitted[list];
        for (guint i = 0; i < audience->denied[list]->len; i++)
            g_ptr_array_add(names, g_strconcat("-", audience->denied[list]->pdata[i], NULL));
        access_put(access, list, names);
    }
    return access;
}

/* Without accounting anyone can claim any account, so its members are listed if it has any. */
static bool prefer_members(struct step *step, struct audience *audience)
{
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *accounts = audience->admitted[LIST_ACCOUNTS];
    for (guint i = 0; !slurm_of(step)->has_accounting && i < accounts->len; i++) {
        guint before = members->len;
        if (!add_members(step, members, accounts->pdata[i]))
            return false;
        if (members->len == before)
            return true;
    }
    add_known_users(step, audience->admitted[LIST_USERS], members);
    return true;
}

/* One that exists keeps its lists, since it may only be that names can't be looked up just now. */
static json_t *nobody_new(const struct cluster *cluster, const char *name)
{
    const struct hold *has = cluster_hold(cluster, name);
    return has ? json_incref(has->access) : json_pack("{s[s]}", "users", "root");
}

/* Only a total of GPUs can be asked for, so where there are no other cores to keep a node's other
 * GPUs with meanwhile, it has them all. Nobody else could use them. */
static void round_up_gpus(const struct cluster *cluster, struct hold *hold)
{
    FOR_EACH (const struct range, range, hold->gpus->len && !hold->whole ? hold->cores : NULL) {
        for (int64_t node = range->first; node < range->stop; node++) {
            struct shape shape = cluster_node(cluster, node)->shape;
            g_autoptr(GArray) all = ranges_of(node, node + 1, shape.gpus);
            if (range->each == shape.cores)
                ranges_raise(hold->gpus, all);
        }
    }
}

/* The licences of the jobs that run in the hold. The caller unrefs them. */
static GArray *licences_used_in(const struct cluster *cluster, const char *hold)
{
    GArray *used = ranges_new();
    FOR_EACH (const struct job, job, cluster->jobs)
        if (job->running && job->licences && job_names(job, hold))
            ranges_add(used, job->licences);
    return used;
}

/* Whether a job waits for licences that its reservation has, and that are not in use there. */
static bool is_kept_from_licences(const struct cluster *cluster, const struct job *job)
{
    const struct hold *hold =
        !job->running && job->licences && job->holds && g_strcmp0(job->reason, "Licenses") == 0
            ? cluster_hold(cluster, job->holds)
            : NULL;
    if (!hold)
        return false;
    g_autoptr(GArray) beyond = licences_used_in(cluster, hold->name);
    ranges_add(beyond, job->licences);
    ranges_subtract(beyond, hold->licences);
    return beyond->len == 0;
}

/* Slurm counts the licences that a reservation's jobs use twice against all other jobs. That keeps
 * them safe when those jobs end, so they come off it only while another holder waits for its own.
 */
static void count_licences_once(const struct cluster *cluster, struct desired_hold *target)
{
    struct hold *hold = target->hold;
    g_autoptr(GArray) awaited = ranges_new();
    FOR_EACH (const struct job, job, hold->licences->len ? cluster->jobs : NULL) {
        if (!is_kept_from_licences(cluster, job))
            continue;
        if (job_names(job, hold->name))
            desired_fall_short(target,
                               g_strdup_printf("Slurm keeps job %s from its licences", job->id));
        else
            ranges_add(awaited, job->licences);
    }
    if (awaited->len == 0)
        return;
    g_autoptr(GArray) used = licences_used_in(cluster, hold->name);
    g_autoptr(GArray) least = g_array_copy(hold->licences);
    ranges_keep(used, awaited);
    ranges_subtract(hold->licences, used);
    ranges_level(least, 1);
    if (hold->cores->len == 0 && hold->licences->len == 0)
        ranges_add(hold->licences, least);
}

bool slurm_restate(struct step *step, struct desired_hold *target)
{
    struct hold *hold = target->hold;
    hold->shares = !hold->whole;
    round_up_gpus(step->cluster, hold);
    slurm_check_partitions(step, target);
    slurm_check_default_memory(step, target);
    if (!name_tie(step, target))
        return false;
    count_licences_once(step->cluster, target);
    if (hold->maintenance) {
        append_text(put_list(hold->access, "users"), "root");
        return true;
    }
    if (name_qos(hold->name) && !slurm_of(step)->has_lua)
        step_warn(step, "Slurm has no job_submit.lua, so nothing ties reservations to their QoS");
    struct audience audience = {.unknown = g_ptr_array_new_with_free_func(g_free)};
    for (enum access_list list = 0; list < ACCESS_LISTS; list++) {
        audience.admitted[list] = g_ptr_array_new_with_free_func(g_free);
        audience.denied[list] = g_ptr_array_new_with_free_func(g_free);
    }
    bool ok = sort_out(step, hold->access, &audience) && prefer_members(step, &audience) &&
              simplify(step, &audience);
    json_decref(hold->access);
    hold->access = ok ? access_of(&audience) : nobody_new(step->cluster, hold->name);
    if (ok && audience.unknown->len > 0)
        target->remark = g_strdup(unknown_text(audience.unknown).text);
    g_ptr_array_unref(audience.unknown);
    for (enum access_list list = 0; list < ACCESS_LISTS; list++) {
        g_ptr_array_unref(audience.admitted[list]);
        g_ptr_array_unref(audience.denied[list]);
    }
    return ok;
}

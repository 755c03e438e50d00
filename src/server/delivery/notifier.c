#include "server/delivery/notifier.h"

#include "base/json.h"
#include "server/delivery/transport.h"
#include "server/identity.h"
#include "server/workers/threads.h"

enum {
    POLL_USEC = G_USEC_PER_SEC,
    /* Under way at once. All mail goes to one server, which limits its clients' connections. */
    MOST_MAILS = 8,
    MOST_WEBHOOKS = 64,
};

struct sending {
    struct notifier *notifier;
    json_t *delivery;
    pthread_t thread;
    bool is_mail, done;
};

struct notifier {
    struct transport transport;
    json_t *admins;                /* who need no token */
    struct dispatcher *dispatcher; /* NULL until it is started */
    pthread_t thread;
    GPtrArray *sendings; /* only that thread's */
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool stopping;
    int64_t counts[2]; /* sent, and failed */
};

static void *send_one(void *context)
{
    struct sending *sending = context;
    struct notifier *notifier = sending->notifier;
    const json_t *delivery = sending->delivery;
    struct failure failure;
    bool sent = transport_send(&notifier->transport, delivery, &failure);
    json_t *report = json_pack("{ss}", "op", "notify.report");
    put_text(report, "subscription", text_of(delivery, "subscription"));
    put_number(report, "seq", number_of(delivery, "seq"));
    put_number(report, "count", (int64_t)count_of(delivery, "notices"));
    put_flag(report, "test", flag_of(delivery, "test"));
    put_text(report, "error", sent ? NULL : failure.message);
    json_decref(dispatcher_ask_as_admin(notifier->dispatcher, report));
    pthread_mutex_lock(&notifier->lock);
    notifier->counts[!sent]++;
    sending->done = true;
    pthread_cond_signal(&notifier->wake);
    pthread_mutex_unlock(&notifier->lock);
    return NULL;
}

static void finish_sending(void *item)
{
    struct sending *sending = item;
    pthread_join(sending->thread, NULL);
    json_decref(sending->delivery);
    g_free(sending);
}

static json_t *claim(const struct notifier *notifier, bool dry_run)
{
    int mails = 0;
    for (guint i = 0; i < notifier->sendings->len; i++)
        mails += ((struct sending *)notifier->sendings->pdata[i])->is_mail;
    return dispatcher_ask_as_admin(
        notifier->dispatcher,
        json_pack("{ss si si so sb}", "op", "notify.claim", "mails", MOST_MAILS - mails, "webhooks",
                  MOST_WEBHOOKS - ((int)notifier->sendings->len - mails), "admin_users",
                  json_deep_copy(notifier->admins), "dry_run", dry_run));
}

/* A dry run comes first, since it takes no lock. */
static void send_what_is_due(struct notifier *notifier)
{
    g_autoptr(json_t) look = claim(notifier, true);
    g_autoptr(json_t) claimed = flag_of(look, "due") ? claim(notifier, false) : NULL;
    for (size_t i = 0; i < count_of(claimed, "deliveries"); i++) {
        struct sending *sending = g_new0(struct sending, 1);
        sending->notifier = notifier;
        sending->delivery = json_deep_copy(item_of(claimed, "deliveries", i));
        sending->is_mail = text_of(sending->delivery, "email") != NULL;
        sending->thread = start_thread(send_one, sending);
        g_ptr_array_add(notifier->sendings, sending);
    }
}

static void *run(void *context)
{
    struct notifier *notifier = context;
    pthread_mutex_lock(&notifier->lock);
    while (!notifier->stopping) {
        wait_until(&notifier->wake, &notifier->lock, g_get_monotonic_time() + POLL_USEC);
        if (notifier->stopping)
            break;
        for (guint i = notifier->sendings->len; i-- > 0;)
            if (((struct sending *)notifier->sendings->pdata[i])->done)
                g_ptr_array_remove_index_fast(notifier->sendings, i);
        pthread_mutex_unlock(&notifier->lock);
        send_what_is_due(notifier);
        pthread_mutex_lock(&notifier->lock);
    }
    pthread_mutex_unlock(&notifier->lock);
    return NULL;
}

struct notifier *notifier_create(const struct server_settings *settings, struct failure *failure)
{
    struct notifier *notifier = g_new0(struct notifier, 1);
    notifier->admins = identity_admins(settings);
    notifier->sendings = g_ptr_array_new_with_free_func(finish_sending);
    waiting_init(&notifier->lock, &notifier->wake);
    if (transport_init(&notifier->transport, settings, failure))
        return notifier;
    notifier_destroy(notifier);
    return NULL;
}

void notifier_start(struct notifier *notifier, struct dispatcher *dispatcher)
{
    notifier->dispatcher = dispatcher;
    notifier->thread = start_thread(run, notifier);
}

void notifier_destroy(struct notifier *notifier)
{
    if (!notifier)
        return;
    notifier->transport.stopping = true;
    if (notifier->dispatcher)
        stop_thread(notifier->thread, &notifier->lock, &notifier->wake, &notifier->stopping);
    g_ptr_array_unref(notifier->sendings);
    json_decref(notifier->admins);
    transport_clear(&notifier->transport);
    waiting_clear(&notifier->lock, &notifier->wake);
    g_free(notifier);
}

int64_t notifier_count(struct notifier *notifier, bool failed)
{
    pthread_mutex_lock(&notifier->lock);
    int64_t count = notifier->counts[failed];
    pthread_mutex_unlock(&notifier->lock);
    return count;
}

#include "server/http/access_log.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "base/instant.h"
#include "base/text.h"
#include "server/http/request.h"
#include "server/workers/threads.h"

enum {
    LOGGED_PATH = 200,      /* bytes */
    MOST_WAITING = 1 << 20, /* bytes */
    GATHER_USEC = 10000,    /* between writes */
    CLOSING_SECONDS = 5,    /* for the last lines to be read */
};

struct access_log {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    GString *waiting;
    int64_t left_out;
    bool closed, finished;
};

/* NULL once the log is closed and all is taken. */
static GString *take_lines(struct access_log *log)
{
    pthread_mutex_lock(&log->lock);
    while (log->waiting->len == 0 && !log->closed)
        pthread_cond_wait(&log->wake, &log->lock);
    GString *lines = log->waiting->len > 0 ? log->waiting : NULL;
    if (lines)
        log->waiting = g_string_new(NULL);
    if (lines && log->left_out > 0)
        g_string_append_printf(lines,
                               "earmark: %" PRId64 " requests are not logged, since the log was "
                               "not being read\n",
                               log->left_out);
    log->left_out = 0;
    log->finished = !lines;
    pthread_cond_broadcast(&log->wake);
    pthread_mutex_unlock(&log->lock);
    return lines;
}

/* Not by stdio, whose lock a thread that is stuck here would keep from the others. */
static void write_all(const GString *lines)
{
    for (size_t done = 0; done < lines->len;) {
        ssize_t written = write(STDERR_FILENO, lines->str + done, lines->len - done);
        if (written > 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, -1);
        else
            return;
    }
}

static void *write_lines(void *log)
{
    for (GString *lines = NULL; (lines = take_lines(log)); g_string_free(lines, TRUE)) {
        write_all(lines);
        g_usleep(GATHER_USEC);
    }
    return NULL;
}

struct access_log *access_log_create(void)
{
    struct access_log *log = g_new0(struct access_log, 1);
    log->waiting = g_string_new(NULL);
    waiting_init(&log->lock, &log->wake);
    log->thread = start_thread(write_lines, log);
    return log;
}

void access_log_destroy(struct access_log *log)
{
    int64_t deadline = g_get_monotonic_time() + CLOSING_SECONDS * G_TIME_SPAN_SECOND;
    pthread_mutex_lock(&log->lock);
    log->closed = true;
    pthread_cond_broadcast(&log->wake);
    while (!log->finished && g_get_monotonic_time() < deadline)
        wait_until(&log->wake, &log->lock, deadline);
    bool finished = log->finished;
    pthread_mutex_unlock(&log->lock);
    if (!finished) {
        pthread_detach(log->thread);
        return;
    }
    pthread_join(log->thread, NULL);
    waiting_clear(&log->lock, &log->wake);
    g_string_free(log->waiting, TRUE);
    g_free(log);
}

static void add_line(struct access_log *log, const GString *line)
{
    pthread_mutex_lock(&log->lock);
    if (log->waiting->len < MOST_WAITING)
        g_string_append_len(log->waiting, line->str, (gssize)line->len);
    else
        log->left_out++;
    pthread_cond_signal(&log->wake);
    pthread_mutex_unlock(&log->lock);
}

/* What a caller wrote is escaped, so that it can't pass for another field or line. */
static void append_word(GString *line, const char *text)
{
    g_string_append_c(line, ' ');
    if (!*text)
        g_string_append_c(line, '-');
    for (size_t i = 0; text[i] && i < LOGGED_PATH; i++)
        if (g_ascii_isgraph(text[i]))
            g_string_append_c(line, text[i]);
        else
            g_string_append_printf(line, "%%%02X", (unsigned char)text[i]);
}

void access_log_add(struct access_log *log, const struct http_request *http, unsigned status,
                    int64_t microseconds)
{
    g_autoptr(GString) line = g_string_sized_new(LOGGED_PATH);
    g_string_append(line, instant_utc(g_get_real_time() / G_USEC_PER_SEC).text);
    append_word(line, connection_peer(http->connection)->name);
    append_word(line, http->caller.user);
    append_word(line, http->sent_method);
    append_word(line, http->target);
    g_string_append(line,
                    short_text_of(" %u %zu %" PRId64 ".%03" PRId64 "ms\n", status,
                                  http->answer_length, microseconds / 1000, microseconds % 1000)
                        .text);
    add_line(log, line);
}

void access_log_say(struct access_log *log, const char *format, ...)
{
    g_autoptr(GString) line = g_string_new("earmark: ");
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = text_printable(message);
    g_string_append_printf(line, "%s\n", printable);
    add_line(log, line);
}

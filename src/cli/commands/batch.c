/* `batch`: a line of JSON out for each line in. Lines that arrive together share a commit. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "cli/ask.h"
#include "cli/request.h"

enum {
    /* Enough to spread the cost of a commit, and few enough to keep other writers waiting only
     * some milliseconds. */
    LINES_PER_COMMIT = 1000,
    READ_BYTES = 256 * 1024,
};

struct batch {
    struct earmark *earmark;
    GString *line; /* as much as has arrived, cut off a little past the limit */
    int64_t lines_read;
    bool names_lines; /* in its errors */
    struct exchange waiting[LINES_PER_COMMIT];
    int64_t line_numbers[LINES_PER_COMMIT];
    size_t count;
    enum exit_status status;
};

static void name_line(json_t *reply, int64_t line)
{
    g_autofree char *message = g_strdup_printf(
        "line %" PRId64 ": %s", line, json_string_value(json_object_get(reply, "message")));
    put_text(reply, "message", message);
    put_number(reply, "line", line);
}

static void answer_waiting(struct batch *batch)
{
    ask_all(batch->earmark, batch->waiting, batch->count);
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->names_lines && json_object_get(batch->waiting[i].reply, "error"))
            name_line(batch->waiting[i].reply, batch->line_numbers[i]);
        print_json(batch->waiting[i].reply);
        batch->status = MAX(batch->status, exit_status_of(batch->waiting[i].reply));
        json_decref(batch->waiting[i].request);
        json_decref(batch->waiting[i].reply);
    }
    batch->count = 0;
    (void)fflush(stdout);
}

static void end_line(struct batch *batch)
{
    const char *text = text_after_bom(batch->line->str);
    size_t length = batch->line->len - (size_t)(text - batch->line->str);
    length -= length > 0 && text[length - 1] == '\r';
    batch->line_numbers[batch->count] = ++batch->lines_read;
    if (strspn(text, " \t\r") < length || length > MAX_REQUEST_BYTES)
        batch->waiting[batch->count++] = client_exchange(text, length);
    g_string_truncate(batch->line, 0);
    if (batch->count == LINES_PER_COMMIT)
        answer_waiting(batch);
}

/* Stops once nobody reads the answers, rather than go on making promises. */
static void take_block(struct batch *batch, const char *block, const char *end)
{
    while (block < end && !ferror(stdout)) {
        const char *feed = memchr(block, '\n', (size_t)(end - block));
        if (batch->line->len < MAX_REQUEST_BYTES + READ_BYTES)
            g_string_append_len(batch->line, block, (feed ? feed : end) - block);
        if (!feed)
            return;
        end_line(batch);
        block = feed + 1;
    }
}

static bool read_all(struct batch *batch, int fd)
{
    g_autofree char *block = g_malloc(READ_BYTES);
    ssize_t count = 0;
    while (!ferror(stdout) && (count = read(fd, block, READ_BYTES)) > 0) {
        take_block(batch, block, block + count);
        answer_waiting(batch);
    }
    if (count != 0)
        return count > 0;
    end_line(batch);
    answer_waiting(batch);
    return true;
}

static enum exit_status run_batch(const struct invocation *invocation, json_t *request,
                                  struct failure *failure)
{
    const char *now = invocation_value(invocation, "now");
    const char *file = json_string_value(json_object_get(request, "file"));
    int fd = open_input(file ? file : "-", failure);
    if (fd < 0)
        return EXIT_BAD_REQUEST;
    g_autoptr(GString) line = g_string_new(NULL);
    struct batch batch = {
        .earmark = ask_open(invocation), .line = line, .names_lines = file != NULL};
    if ((!now || client_pretend(batch.earmark, now, failure)) && !read_all(&batch, fd))
        failure_set(failure, FAILURE_INVALID, "%s can't be read: %s",
                    file ? quote(file).text : "the input", g_strerror(errno));
    earmark_close(batch.earmark);
    close(fd);
    return batch.status;
}

const struct tool batch_tool = {
    .usage =
        {
            .name = "batch",
            .summary = "Answer each line of JSON with a line of JSON, for programs",
            .example = "batch examples/requests.jsonl",
            .arguments = {"file"},
            .fields =
                (const struct field[]){
                    {.name = "file",
                     .type = FIELD_TEXT,
                     .help = "the requests (default: standard input)"},
                    {0},
                },
        },
    .run = run_batch,
};

/* CounterBox: `new CounterBox([start])`, `inc([step])` and `get()`.
 *
 *   cc -O2 -shared -fPIC -I ../../../crates/plugin-sdk/include counter.c -o libcounter.so
 */
#include <stdlib.h>

#include "nyash_plugin.h"

enum { TYPE_ID = 7 };
enum { INC = 1, GET = 2 };

/* An instance's id is its place in the table. A place that is not alive names the next free one. */
typedef struct {
    int alive;
    uint32_t next_free;
    int64_t count;
} Counter;

static Counter *counters;
static uint32_t capacity, first_free;

static int32_t birth(int64_t start, uint8_t *out, size_t *out_len) {
    if (first_free == capacity) {
        if (capacity > UINT32_MAX / 2) return NYASH_NO_MEMORY;
        uint32_t larger = capacity ? 2 * capacity : 16;
        Counter *grown = realloc(counters, larger * sizeof(Counter));
        if (!grown) return NYASH_NO_MEMORY;
        for (counters = grown; capacity < larger; capacity++) {
            counters[capacity] = (Counter){.next_free = capacity + 1};
        }
    }
    uint32_t id = first_free;
    first_free = counters[id].next_free;
    counters[id] = (Counter){.alive = 1, .count = start};
    return nyash_reply_handle(out, out_len, TYPE_ID, id);
}

static uint32_t resolve(const char *method) {
    if (strcmp(method, "inc") == 0) return INC;
    if (strcmp(method, "get") == 0) return GET;
    return 0;
}

static int32_t invoke(uint32_t id, uint32_t method, const uint8_t *args, size_t args_len, uint8_t *out,
                      size_t *out_len) {
    int64_t number = method == INC;
    NyashEntry first = nyash_arg(args, args_len, 0);
    if (first.tag && !nyash_integer(first, &number)) return NYASH_BAD_ARGUMENTS;
    if (method == NYASH_BIRTH) return birth(number, out, out_len);
    if (id >= capacity || !counters[id].alive) return NYASH_BAD_HANDLE;

    Counter *counter = &counters[id];
    switch (method) {
    case INC:
        if (__builtin_add_overflow(counter->count, number, &number)) return NYASH_PLUGIN_ERROR;
        counter->count = number;
        return nyash_reply_integer(out, out_len, number);
    case GET:
        return nyash_reply_integer(out, out_len, counter->count);
    case NYASH_FINI:
        *counter = (Counter){.next_free = first_free};
        first_free = id;
        return NYASH_OK;
    default:
        return NYASH_BAD_METHOD;
    }
}

NYASH_TYPEBOX(CounterBox, resolve, invoke);

NYASH_EXPORT void nyash_plugin_shutdown(void) {
    free(counters);
}

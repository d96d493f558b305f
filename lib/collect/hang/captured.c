#include "collect/hang/captured.h"

void hang_capture_free(void *context)
{
    struct hang_capture *capture = context;
    if (!capture)
        return;

    vec_each(process, &capture->processes) {
        vec_each(thread, &process->threads) {
            buf_cleanup(&thread->stack);
            free(thread->python_stack);
        }
        python_cleanup(&process->python);
        perf_map_free(process->perf_map);
        free(process->threads.at);
        free(process->code.at);
        free(process->files.at);
    }
    free(capture->processes.at);
    set_cleanup(&capture->queued);
    binaries_cleanup(&capture->binaries);
    core_files_cleanup(&capture->cores);
    hold_server_free(capture->server);
    pids_cleanup(&capture->members);
    free(capture);
}

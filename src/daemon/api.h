/* The handlers that server.c routes to. */
#pragma once

#include "daemon/server.h"

/* api_submit.c */
Handler api_submit;

/* api_jobs.c */
Handler api_list_jobs;
Handler api_show_job;
Handler api_watch_job;

/* api_steer.c */
Handler api_cancel_job;
Handler api_interrupt_job;

/* api_why.c */
Handler api_explain_job;

/* api_usage.c */
Handler api_report_usage;

/* api_machine.c */
Handler api_list_gpus;
Handler api_show_daemon;

/* api_admin.c */
Handler api_drain_gpu;
Handler api_undrain_gpu;
Handler api_reload;

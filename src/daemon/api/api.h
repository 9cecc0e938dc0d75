/* The handlers that server.c routes to. */
#pragma once

#include "daemon/api/server.h"

/* api_submit.c */
Handler api_submit;
Handler api_rerun_job;

/* api_enter.c */
Handler api_enter_job;

/* api_reserve.c */
Handler api_list_reservations;
Handler api_reserve;
Handler api_cancel_reservation;

/* api_list.c */
Handler api_list_jobs;

/* api_jobs.c */
Handler api_show_job;
Handler api_watch_job;
Handler api_wait_for_jobs;

/* api_steer.c */
Handler api_cancel_job;
Handler api_interrupt_job;
Handler api_hold_job;
Handler api_release_job;

/* api_move.c */
Handler api_suspend_job;
Handler api_resume_job;
Handler api_migrate_job;

/* api_guests.c */
Handler api_list_guests;
Handler api_admit_guest;
Handler api_end_guest;
Handler api_join_slurm_job;

/* api_doctor.c */
Handler api_examine;
Handler api_reset_proof;

/* api_update.c */
Handler api_update_job;

/* api_clean.c */
Handler api_clean;

/* api_why.c */
Handler api_explain_job;

/* api_usage.c */
Handler api_report_usage;

/* api_machine.c */
Handler api_list_gpus;
Handler api_show_daemon;

/* api_overview.c */
Handler api_show_overview;
Handler api_show_timeline;

/* api_admin.c */
Handler api_drain_gpu;
Handler api_undrain_gpu;
Handler api_reload;

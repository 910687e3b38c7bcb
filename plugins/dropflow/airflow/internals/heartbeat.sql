-- For docker/probe: when this run of the container last sent a heartbeat, or 0.
SELECT coalesce(extract(epoch FROM max(latest_heartbeat)), 0)::bigint FROM job
WHERE job_type = :'job' AND hostname = :'host' AND state = 'running' AND start_date > to_timestamp(:started);

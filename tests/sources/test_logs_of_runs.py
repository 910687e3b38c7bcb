from dropflow.store import bucket_of_store


def test_a_runs_logs_go_from_the_disk_and_the_bucket_and_no_others(use_store, tmp_path, monkeypatch):
    from dropflow.stack.prune import delete_logs_of

    use_store("minio")
    bucket = bucket_of_store()
    monkeypatch.setenv("AIRFLOW__LOGGING__BASE_LOG_FOLDER", str(tmp_path / "logs"))
    gone = [f"logs/dag_id=a/run_id=1/task_id={task}/attempt=1.log" for task in ("wait", "load/map_index=0")]
    kept = [f"logs/{run}/task_id=wait/attempt=1.log" for run in ("dag_id=a/run_id=10", "dag_id=b/run_id=1")]
    for path in gone + kept:
        bucket.put(path, b"a line")
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text("a line")

    assert delete_logs_of([("a", "1"), ("a", "left no logs"), ("a", "10/../run_id=10")]) == 4

    assert [path for path, _ in bucket.objects("logs/")] == kept
    assert sorted(tmp_path.rglob("*.log")) == [tmp_path / path for path in kept]
    assert not (tmp_path / "logs/dag_id=a/run_id=1").exists()

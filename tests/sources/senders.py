"""Someone who puts files in a source."""


class FolderSender:
    url = None

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def put(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def contents(self):
        files = (path for path in self.folder.rglob("*") if path.is_file())
        return {str(path.relative_to(self.folder)): path.read_text() for path in files}


class SftpSender(FolderSender):
    def __init__(self, server, session, name):
        self.server, self.session, self.top = server, session, f"/files/{name}"
        self.folder, self.url = server.files / name, f"sftp://{server.address}:{server.port}{self.top}/"
        session.mkdir(self.top)

    def open(self, name):
        if "/" in name and not (self.folder / name).parent.exists():
            self.session.mkdir(f"{self.top}/{name.rpartition('/')[0]}")
        return self.session.open(f"{self.top}/{name}", "wb", bufsize=0)

    def put(self, name, text):
        with self.open(name) as file:
            file.write(text)


class BucketSender:
    def __init__(self, server):
        self.server, self.bucket = server, server.new_bucket()
        self.url = f"s3://{self.bucket}/in/"

    def put(self, name, text):
        self.server.client.put_object(Bucket=self.bucket, Key=f"in/{name}", Body=text.encode())

    def contents(self):
        keys = (key for key in self.server.keys(self.bucket, "in/") if not key.endswith("/"))
        return {key.removeprefix("in/"): self.server.read(self.bucket, key).decode() for key in keys}

"""S3 and Azure, through fsspec. Their libraries are imported when a bucket is first used."""

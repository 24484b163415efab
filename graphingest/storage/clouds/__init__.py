"""S3 and Azure. Their libraries are imported when a bucket is first used."""

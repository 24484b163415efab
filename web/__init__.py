"""The web app and the HTTP API. It is imported as `graphingest.web`."""

"""The operator's pages. They only read; every form sends its fields to the JSON API, so each verb exists once."""

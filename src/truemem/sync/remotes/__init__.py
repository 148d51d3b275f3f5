"""The places through which machines exchange their changes."""

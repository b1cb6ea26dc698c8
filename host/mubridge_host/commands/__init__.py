"""One module for each host command. They import only click until they run."""

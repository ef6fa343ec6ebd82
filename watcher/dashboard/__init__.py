"""The live dashboard of `trial-watcher ui`: a read-only web server on the user's own loopback.

A Session keeps the Experiments and Trials current by watch, with the user's credentials. `screens` renders a
screen's HTML from them. `server` sends that as a server-sent event after each change, and `access` decides
who may ask. In the browser, live.js receives the new HTML, and merge.js puts it into the page.
No request is passed on to the cluster.
"""

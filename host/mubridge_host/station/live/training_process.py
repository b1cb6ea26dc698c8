from mubridge_host.station.live.trainer import serve
from mubridge_host.station.messages import Mailbox

if __name__ == "__main__":
    serve(Mailbox.of_parent())
